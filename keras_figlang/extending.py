"""What an architecture or an encoder family of your own needs. docs/extending.md has examples."""

from keras_figlang.neural.encoders.families import Bert, DistilBert, ModernBert, Roberta, XLMRoberta
from keras_figlang.neural.pretrained.family import Family, SpecialTokens, register_family
from keras_figlang.neural.specs.architecture import register_architecture

__all__ = [
    "Bert",
    "DistilBert",
    "Family",
    "ModernBert",
    "Roberta",
    "SpecialTokens",
    "XLMRoberta",
    "register_architecture",
    "register_family",
]
