"""The layers that BERT, RoBERTa and XLM-R have in common.

They are separate layers, not one backbone, so that an encoder can be cut at any depth, and they use
the exact GELU, which KerasHub's BERT approximates.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.base import EncoderLayer, serializable
from keras_figlang.neural.encoders.transformer import TransformerLayer
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import CONTEXT, PADDING, RESPONSE, Tensor


def is_second_text(roles: Tensor) -> Tensor:
    return ops.logical_and(ops.equal(roles, RESPONSE), ops.equal(roles[:, :1], CONTEXT))


@serializable
class BertEmbeddings(EncoderLayer):
    """Ids and roles [rows, tokens] to states [rows, tokens, width]."""

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self.tokens = self.table("tokens", config.vocabulary_size)
        self.positions = self.table("positions", config.max_length)
        self.types = self.table("types", config.token_types)
        self.norm = self.layer_norm("norm")
        self.dropout = layers.Dropout(config.dropout)

    def build(self, ids_shape: tuple, roles_shape: tuple) -> None:
        for table in (self.tokens, self.positions, self.types):
            table.build(ids_shape)
        self.norm.build((None, None, self.config.width))

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self.config.width), self.compute_dtype)

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        # BERT marks the second text of a pair; RoBERTa has one type only.
        types = ops.minimum(ops.cast(is_second_text(roles), "int32"), self.config.token_types - 1)
        positions = ops.arange(ops.shape(ids)[1], dtype="int32")
        states = self.tokens(ids) + self.positions(positions) + self.types(types)
        return self.dropout(self.norm(states), training=training)


@serializable
class BertLayer(TransformerLayer):
    """Attention and a feedforward network, each followed by a layer norm."""

    def __init__(self, config: EncoderConfig, depth: int = 0, **options: Any) -> None:
        super().__init__(config, depth, **options)
        self.query = self.projection("query", config.width)
        # A key bias adds the same amount to all of a query's scores, which softmax ignores.
        self.key = self.projection("key", config.width, use_bias=False)
        self.value = self.projection("value", config.width)
        self.attention_output = self.projection("attention_output", config.width)
        self.attention_norm = self.layer_norm("attention_norm")
        self.expand = self.projection("expand", config.feedforward_width)
        self.contract = self.projection("contract", config.width)
        self.output_norm = self.layer_norm("output_norm")
        self.attention_dropout = layers.Dropout(config.attention_dropout)
        self.dropout = layers.Dropout(config.dropout)

    def build(self, states_shape: tuple, roles_shape: tuple) -> None:
        for layer in (
            self.query,
            self.key,
            self.value,
            self.attention_output,
            self.attention_norm,
            self.expand,
            self.output_norm,
        ):
            layer.build((None, self.config.width))
        self.contract.build((None, self.config.feedforward_width))

    def attend(self, flat: Tensor, roles: Tensor, training: bool) -> Tensor:
        heads, width = self.config.heads, self.config.width

        def by_head(projection: layers.Dense) -> Tensor:
            split = ops.reshape(projection(flat), (*ops.shape(roles), heads, width // heads))
            return ops.transpose(split, (0, 2, 1, 3))

        scores = tf.matmul(by_head(self.query), by_head(self.key), transpose_b=True)
        padding = ops.cast(ops.equal(roles, PADDING), scores.dtype)[:, None, None, :]
        weights = tf.nn.softmax(scores * (width // heads) ** -0.5 - 1e9 * padding)
        mixed = tf.matmul(self.attention_dropout(weights, training=training), by_head(self.value))
        return ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, width))

    def transform(self, flat: Tensor, mixed: Tensor, training: bool) -> Tensor:
        attended = self.dropout(self.attention_output(mixed), training=training)
        flat = self.attention_norm(flat + attended)
        # In float32, since a CPU has no fast error function for bfloat16.
        expanded = ops.gelu(ops.cast(self.expand(flat), "float32"), approximate=False)
        fed_forward = self.contract(expanded)
        return self.output_norm(flat + self.dropout(fed_forward, training=training))


@serializable
class BertMLMHead(EncoderLayer):
    """States [tokens, width] and the table of words to logits [tokens, words]."""

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self.dense = layers.Dense(config.width, name="dense")
        self.norm = self.layer_norm("norm")

    def build(self, states_shape: tuple, words_shape: tuple) -> None:
        for layer in (self.dense, self.norm):
            layer.build(states_shape)
        self.bias = self.add_weight(words_shape[:1], "zeros", name="bias")

    def call(self, states: Tensor, words: Tensor) -> Tensor:
        features = self.norm(ops.gelu(self.dense(states), approximate=False))
        return tf.matmul(features, words, transpose_b=True) + self.bias
