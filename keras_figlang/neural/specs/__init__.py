"""Plain settings and stored records, without TensorFlow."""
