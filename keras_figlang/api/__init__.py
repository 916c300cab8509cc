"""The Python interface. Import its names from `keras_figlang` itself."""

from keras_figlang.api.builders import build
from keras_figlang.api.inputs import Conversation
from keras_figlang.api.model import Model, load
from keras_figlang.api.training import train

__all__ = ["Conversation", "Model", "build", "load", "train"]
