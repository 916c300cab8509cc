"""Detect figurative language with Keras 3 and TensorFlow. docs/python.md has examples."""

from keras_figlang.api import Conversation, Model, build, compare, load, train, train_seeds
from keras_figlang.classical.linear import Linear
from keras_figlang.classical.trees import LightGBM, XGBoost
from keras_figlang.errors import InputError, TrainingError
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.pseudo_label import PseudoLabel
from keras_figlang.strategies.threshold import Threshold
from keras_figlang.version import __version__

__all__ = [
    "Adapt",
    "Average",
    "Conversation",
    "Convolution",
    "Distil",
    "FineTune",
    "InputError",
    "KFold",
    "LightGBM",
    "Linear",
    "Model",
    "PseudoLabel",
    "Recipe",
    "Threshold",
    "TrainingError",
    "XGBoost",
    "__version__",
    "build",
    "compare",
    "load",
    "train",
    "train_seeds",
]
