"""Neural networks. Only this package imports TensorFlow, and its recipes do so only on use."""

import os

# These register the built-in extensions.
import keras_figlang.neural.encoders.families
import keras_figlang.neural.models.architectures  # noqa: F401

# Keras and TensorFlow read these once, on import.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
