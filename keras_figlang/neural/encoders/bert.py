"""The layers that BERT, RoBERTa and XLM-R have in common.

They are separate layers, not one backbone, so that an encoder can be cut at any depth, and they use
the exact GELU, which KerasHub's BERT approximates. Their weights start at zero, since pretrained or
saved ones always replace them.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.transformer import Projection, TransformerLayer
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import CONTEXT, PADDING, RESPONSE, Tensor


def is_second_text(roles: Tensor) -> Tensor:
    return ops.logical_and(ops.equal(roles, RESPONSE), ops.equal(roles[:, :1], CONTEXT))


class BertEmbeddings(layers.Layer):
    """Ids and roles [rows, tokens] to states [rows, tokens, width]."""

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(**options)
        self._config = config

        def table(name: str, size: int) -> layers.Embedding:
            return layers.Embedding(size, config.width, embeddings_initializer="zeros", name=name)

        self.tokens = table("tokens", config.vocabulary_size)
        self.positions = table("positions", config.max_length)
        self.types = table("types", config.token_types)
        self.norm = layers.LayerNormalization(epsilon=config.norm_epsilon, name="norm")
        self.dropout = layers.Dropout(config.dropout)

    def build(self, ids_shape: tuple, roles_shape: tuple) -> None:
        for table in (self.tokens, self.positions, self.types):
            table.build(ids_shape)
        self.norm.build((None, None, self._config.width))

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self._config.width), self.compute_dtype)

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        # BERT marks the second text of a pair; RoBERTa has one type only.
        types = ops.minimum(ops.cast(is_second_text(roles), "int32"), self._config.token_types - 1)
        positions = ops.arange(ops.shape(ids)[1], dtype="int32")
        states = self.tokens(ids) + self.positions(positions) + self.types(types)
        return self.dropout(self.norm(states), training=training)


class BertLayer(TransformerLayer):
    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(**options)
        self._config = config

        def dense(name: str, units: int = config.width, **options: Any) -> layers.Dense:
            return Projection(units, kernel_initializer="zeros", name=name, **options)

        self.query = dense("query")
        # A key bias adds the same amount to all of a query's scores, which softmax ignores.
        self.key = dense("key", use_bias=False)
        self.value = dense("value")
        self.attention_output = dense("attention_output")
        self.attention_norm = layers.LayerNormalization(
            epsilon=config.norm_epsilon, name="attention_norm"
        )
        self.expand = dense("expand", config.feedforward_width)
        self.contract = dense("contract")
        self.output_norm = layers.LayerNormalization(
            epsilon=config.norm_epsilon, name="output_norm"
        )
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
            layer.build((None, self._config.width))
        self.contract.build((None, self._config.feedforward_width))

    def attend(self, flat: Tensor, roles: Tensor, training: bool) -> Tensor:
        heads, width = self._config.heads, self._config.width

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


class BertMLMHead(layers.Layer):
    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(**options)
        self.dense = layers.Dense(config.width, name="dense")
        self.norm = layers.LayerNormalization(epsilon=config.norm_epsilon, name="norm")

    def build(self, states_shape: tuple, words_shape: tuple) -> None:
        for layer in (self.dense, self.norm):
            layer.build(states_shape)
        self.bias = self.add_weight(words_shape[:1], "zeros", name="bias")

    def call(self, states: Tensor, words: Tensor) -> Tensor:
        features = self.norm(ops.gelu(self.dense(states), approximate=False))
        return tf.matmul(features, words, transpose_b=True) + self.bias
