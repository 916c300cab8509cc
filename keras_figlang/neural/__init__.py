"""Transformer models. Only this package imports TensorFlow, and `recipe` does so only on use."""

import os

# Keras and TensorFlow read these once, on import.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
