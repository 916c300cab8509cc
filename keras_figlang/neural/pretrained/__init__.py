"""Reading published checkpoints, without TensorFlow."""
