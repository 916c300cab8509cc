"""DistilBERT's layer. Its embeddings and MLM head are BERT's, less the token types."""

from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.encoders.bert import BertLayer


@serializable
class DistilBertLayer(BertLayer):
    """A `BertLayer` with no dropout on the output of attention."""

    drops_attention_output = False
