"""The recipes that train networks. They import without TensorFlow."""
