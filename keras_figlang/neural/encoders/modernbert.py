"""ModernBERT's layers: pre-norm, with rotary positions and GeGLU, and without biases."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.base import Dropout, EncoderLayer, serializable
from keras_figlang.neural.encoders.bert import BertMLMHead
from keras_figlang.neural.encoders.transformer import TransformerLayer, exact_gelu
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import Tensor


@serializable
class ModernBertEmbeddings(EncoderLayer):
    """Ids and roles [rows, tokens] to states [rows, tokens, width]."""

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self.tokens = self.table("tokens", config.vocabulary_size)
        self.norm = self.layer_norm("norm", center=False)
        self.dropout = Dropout(config.options["embedding_dropout"])

    def build(self, ids_shape: tuple, roles_shape: tuple) -> None:
        self.tokens.build(ids_shape)
        self.norm.build((None, None, self.config.width))

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self.config.width), self.compute_dtype)

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        # A frozen layer has no dropout, so that its output can be cached.
        return self.dropout(self.norm(self.tokens(ids)), training=training and self.trainable)


@serializable
class ModernBertLayer(TransformerLayer):
    """Attention, which is local at some depths, and a gated feedforward network."""

    def __init__(self, config: EncoderConfig, depth: int = 0, **options: Any) -> None:
        super().__init__(config, depth, **options)
        local = depth in config.options["local_layers"]
        self._reach = config.options["reach"] if local else None
        self._wavelength = config.options["local_wavelength" if local else "global_wavelength"]

        def dense(name: str, units: int = config.width) -> layers.Dense:
            return self.projection(name, units, use_bias=False)

        # The embeddings have just been normalised.
        self.attention_norm = self.layer_norm("attention_norm", center=False) if depth else None
        self.query, self.key, self.value = dense("query"), dense("key"), dense("value")
        self.attention_output = dense("attention_output")
        self.feedforward_norm = self.layer_norm("feedforward_norm", center=False)
        self.expand = dense("expand", config.feedforward_width)
        self.gate = dense("gate", config.feedforward_width)
        self.contract = dense("contract")
        self.attention_dropout = Dropout(config.attention_dropout)
        self.dropout = Dropout(config.dropout)

    def build(self, states_shape: tuple, roles_shape: tuple) -> None:
        attention = (self.attention_norm, self.query, self.key, self.value, self.attention_output)
        for layer in filter(None, (*attention, self.feedforward_norm, self.expand, self.gate)):
            layer.build((None, self.config.width))
        self.contract.build((None, self.config.feedforward_width))

    def attend(self, flat: Tensor, roles: Tensor, training: bool) -> Tensor:
        flat = self.attention_norm(flat) if self.attention_norm else flat
        query, key, value = (
            self.by_head(each(flat), roles) for each in (self.query, self.key, self.value)
        )
        weights = self.attention_weights(self._rotate(query), self._rotate(key), roles, self._reach)
        return self.mix(self.attention_dropout(weights, training=training), value)

    def transform(self, flat: Tensor, mixed: Tensor, training: bool) -> Tensor:
        flat += self.attention_dropout(self.attention_output(mixed), training=training)
        normed = self.feedforward_norm(flat)
        gated = exact_gelu(self.expand(normed), training) * self.gate(normed)
        return flat + self.contract(self.dropout(gated, training=training))

    def _rotate(self, heads: Tensor) -> Tensor:
        """Rotary positions. KerasHub has a layer for them, but takes seconds to import."""
        half = heads.shape[-1] // 2
        frequencies = (self._wavelength ** -(np.arange(half) / half)).astype("float32")
        angles = ops.expand_dims(tf.cast(tf.range(ops.shape(heads)[2]), "float32"), 1) * frequencies
        cos, sin = (tf.cast(each(angles), heads.dtype) for each in (tf.cos, tf.sin))
        first, second = tf.split(heads, 2, axis=-1)
        return tf.concat([first * cos - second * sin, second * cos + first * sin], axis=-1)


@serializable
class ModernBertMLMHead(BertMLMHead):
    """A `BertMLMHead` whose only bias is that of the logits."""

    has_biases = False
