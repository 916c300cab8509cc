"""Starting TensorFlow, and the devices that it runs on."""
