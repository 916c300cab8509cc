"""The package's Keras layers. Importing this imports TensorFlow."""

from keras_figlang.neural.encoders.base import EncoderLayer
from keras_figlang.neural.encoders.bert import BertEmbeddings, BertLayer, BertMLMHead
from keras_figlang.neural.encoders.transformer import TransformerLayer

__all__ = ["BertEmbeddings", "BertLayer", "BertMLMHead", "EncoderLayer", "TransformerLayer"]
