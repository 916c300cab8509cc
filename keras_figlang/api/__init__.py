"""The Python interface. Import its names from `keras_figlang` itself."""

from keras_figlang.api.builders import build
from keras_figlang.api.inputs import Conversation
from keras_figlang.api.model import Model, compare, load
from keras_figlang.api.training import train, train_seeds

__all__ = ["Conversation", "Model", "build", "compare", "load", "train", "train_seeds"]
