"""The package's Keras layers. Importing this registers them with Keras, and imports TensorFlow."""

from keras_figlang.neural.encoders import distilbert, modernbert  # noqa: F401  Registers theirs.
from keras_figlang.neural.encoders.base import EncoderLayer
from keras_figlang.neural.encoders.bert import BertEmbeddings, BertLayer, BertMLMHead
from keras_figlang.neural.encoders.transformer import TransformerLayer
from keras_figlang.neural.inference.keras_file import Predictions, Tokenize
from keras_figlang.neural.models import recurrent  # noqa: F401  Likewise.
from keras_figlang.neural.models.graph import JoinInTime
from keras_figlang.neural.models.masked_lm import MLMLoss
from keras_figlang.neural.models.word_network import Pack, Pool

__all__ = [
    "BertEmbeddings",
    "BertLayer",
    "BertMLMHead",
    "EncoderLayer",
    "JoinInTime",
    "MLMLoss",
    "Pack",
    "Pool",
    "Predictions",
    "Tokenize",
    "TransformerLayer",
]
