"""For an architecture, an encoder family or a strategy of your own. See docs/extending.md."""

from keras_figlang.neural.encoders.families import Bert, DistilBert, ModernBert, Roberta, XLMRoberta
from keras_figlang.neural.pretrained.family import (
    ClassifierHead,
    Family,
    SpecialTokens,
    register_family,
)
from keras_figlang.neural.specs.architecture import register_architecture
from keras_figlang.runs.interfaces import Part
from keras_figlang.runs.predictor import Predictor
from keras_figlang.strategies.strategy import Strategy, Wrapper, fit_part, plan_part

__all__ = [
    "Bert",
    "ClassifierHead",
    "DistilBert",
    "Family",
    "ModernBert",
    "Part",
    "Predictor",
    "Roberta",
    "SpecialTokens",
    "Strategy",
    "Wrapper",
    "XLMRoberta",
    "fit_part",
    "plan_part",
    "register_architecture",
    "register_family",
]
