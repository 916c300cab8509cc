"""The layers that BERT, RoBERTa and XLM-R have in common.

They are separate layers, not one backbone, so that an encoder can be cut at any depth, and they use
the exact GELU, which KerasHub's BERT approximates.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.base import Dropout, EncoderLayer, serializable
from keras_figlang.neural.encoders.transformer import TransformerLayer, exact_gelu
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import CONTEXT, RESPONSE, Tensor


def is_second_text(roles: Tensor) -> Tensor:
    return ops.logical_and(ops.equal(roles, RESPONSE), ops.equal(roles[:, :1], CONTEXT))


@serializable
class BertEmbeddings(EncoderLayer):
    """Ids and roles [rows, tokens] to states [rows, tokens, width]."""

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self.tokens = self.table("tokens", config.vocabulary_size)
        self.positions = self.table("positions", config.max_length)
        self.types = self.table("types", config.token_types) if config.token_types else None
        self.norm = self.layer_norm("norm")
        self.dropout = Dropout(config.dropout)

    def build(self, ids_shape: tuple, roles_shape: tuple) -> None:
        for table in filter(None, (self.tokens, self.positions, self.types)):
            table.build(ids_shape)
        self.norm.build((None, None, self.config.width))

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self.config.width), self.compute_dtype)

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        positions = ops.arange(ops.shape(ids)[1], dtype="int32")
        states = self.tokens(ids) + self.positions(positions)
        if self.types:
            # BERT marks the second text of a pair; RoBERTa has one type only.
            types = ops.cast(is_second_text(roles), "int32")
            states += self.types(ops.minimum(types, self.config.token_types - 1))
        return self.dropout(self.norm(states), training=training)


@serializable
class BertLayer(TransformerLayer):
    """Attention and a feedforward network, each followed by a layer norm."""

    drops_attention_output = True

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
        self.attention_dropout = Dropout(config.attention_dropout)
        self.dropout = Dropout(config.dropout)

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
        query, key, value = (
            self.by_head(each(flat), roles) for each in (self.query, self.key, self.value)
        )
        weights = self.attention_weights(query, key, roles)
        return self.mix(self.attention_dropout(weights, training=training), value)

    def transform(self, flat: Tensor, mixed: Tensor, training: bool) -> Tensor:
        attended = self.attention_output(mixed)
        if self.drops_attention_output:
            attended = self.dropout(attended, training=training)
        flat = self.attention_norm(flat + attended)
        fed_forward = self.contract(exact_gelu(self.expand(flat), training))
        return self.output_norm(flat + self.dropout(fed_forward, training=training))


@serializable
class BertMLMHead(EncoderLayer):
    """States [tokens, width] and the table of words to logits [tokens, words]."""

    has_biases = True

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self.dense = layers.Dense(config.width, use_bias=self.has_biases, name="dense")
        self.norm = self.layer_norm("norm", center=self.has_biases)

    def build(self, states_shape: tuple, words_shape: tuple) -> None:
        for layer in (self.dense, self.norm):
            layer.build(states_shape)
        self.bias = self.add_weight(words_shape[:1], "zeros", name="bias")

    def call(self, states: Tensor, words: Tensor) -> Tensor:
        features = self.norm(ops.gelu(self.dense(states), approximate=False))
        return tf.matmul(features, words, transpose_b=True) + self.bias
