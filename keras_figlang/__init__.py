"""Detect figurative language with Keras 3 and TensorFlow. docs/python.md has examples."""

from keras_figlang.api import Conversation, Model, build, load, train
from keras_figlang.errors import InputError, TrainingError
from keras_figlang.version import __version__

__all__ = [
    "Conversation",
    "InputError",
    "Model",
    "TrainingError",
    "__version__",
    "build",
    "load",
    "train",
]
