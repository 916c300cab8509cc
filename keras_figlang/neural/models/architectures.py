"""The architectures: functional graphs from encoder states to logits [rows, outputs]."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.specs.settings import (
    PADDING,
    RESPONSE,
    Architecture,
    NetworkSettings,
    Tensor,
    View,
)

# Two branches that each start at this logit have an OR of one half.
_OR_BIAS = math.log(math.sqrt(2) - 1)


class Encode(Protocol):
    def __call__(self, view: View, *, encoder: str) -> tuple[list[Tensor], Tensor]:
        """Each layer's states [rows, tokens, width], and the roles. One name is one encoder."""


def single(encode: Encode, settings: NetworkSettings) -> Tensor:
    states, roles = encode("conversation", encoder="encoder")
    return _head(_pool(states[-1], roles, settings), settings)


def lstm(encode: Encode, settings: NetworkSettings) -> Tensor:
    states, roles = encode("conversation", encoder="encoder")
    last_two = layers.Concatenate(dtype="float32")([states[-1], states[-2]])
    recurrent = layers.LSTM(settings.lstm_units, name="lstm", dtype="float32")
    summary = recurrent(last_two, mask=ops.not_equal(roles, PADDING))
    return _head(ops.concatenate([summary, _pool(states[-1], roles, settings)], -1), settings)


def siamese(encode: Encode, settings: NetworkSettings) -> Tensor:
    return _head(ops.concatenate(list(_branches(encode, settings).values()), -1), settings)


def siamese_or(encode: Encode, settings: NetworkSettings) -> Tensor:
    """Sarcastic alone or sarcastic in context: 1 - (1 - p)(1 - q)."""
    alone, in_context = (
        _head(features, settings, name=f"{view}_head", outputs=1, bias=_OR_BIAS)
        for view, features in _branches(encode, settings).items()
    )
    # The odds of either are the sum of the two odds and their product.
    log_odds = ops.concatenate([alone, in_context, alone + in_context], -1)
    return ops.pad(ops.logsumexp(log_odds, axis=-1, keepdims=True), [[0, 0], [1, 0]])


def dual(encode: Encode, settings: NetworkSettings) -> Tensor:
    response, response_roles = encode("response", encoder="response_encoder")
    context, context_roles = encode("context", encoder="context_encoder")
    states, roles = JoinInTime(dtype="float32")(
        response[-1], response_roles, context[-1], context_roles
    )
    recurrent = layers.LSTM(
        settings.lstm_units, return_sequences=True, return_state=True, name="lstm", dtype="float32"
    )
    outputs, forward, _, backward, _ = layers.Bidirectional(
        recurrent, name="bilstm", dtype="float32"
    )(states, mask=ops.not_equal(roles, PADDING))
    if settings.pooling == "response":
        return _head(_pool(outputs, roles, settings), settings)
    return _head(ops.concatenate([forward, backward], -1), settings)


ARCHITECTURES: dict[Architecture, Callable[[Encode, NetworkSettings], Tensor]] = {
    "single": single,
    "lstm": lstm,
    "siamese": siamese,
    "siamese-or": siamese_or,
    "dual": dual,
}


class JoinInTime(layers.Layer):
    """Two padded sequences as one, with all padding on the right, as cuDNN's LSTM requires."""

    def compute_output_spec(self, first: Tensor, *_: Tensor, **__: Any) -> tuple[Tensor, Tensor]:
        return (
            keras.KerasTensor((None, None, first.shape[-1]), self.compute_dtype),
            keras.KerasTensor((None, None), "int32"),
        )

    def call(
        self, first: Tensor, first_roles: Tensor, second: Tensor, second_roles: Tensor
    ) -> tuple[Tensor, Tensor]:
        states = ops.concatenate([first, second], axis=1)
        roles = ops.concatenate([first_roles, second_roles], axis=1)
        # Rotate what follows the first sequence's tokens until the gap is at the end.
        length = tf.reduce_sum(tf.sign(first_roles), axis=1, keepdims=True)
        gap = tf.shape(first_roles)[1] - length
        total = tf.shape(roles)[1]
        positions = tf.range(total)[None]
        order = tf.where(
            positions < length, positions, length + (positions - length + gap) % (total - length)
        )
        return tf.gather(states, order, batch_dims=1), tf.gather(roles, order, batch_dims=1)


def _branches(encode: Encode, settings: NetworkSettings) -> dict[View, Tensor]:
    features: dict[View, Tensor] = {}
    for view in ("response", "conversation"):
        states, roles = encode(view, encoder="encoder")
        features[view] = _pool(states[-1], roles, settings)
    return features


def _pool(states: Tensor, roles: Tensor, settings: NetworkSettings) -> Tensor:
    """One vector a row: the first token's, or the mean of the response's tokens."""
    states = ops.cast(states, "float32")
    if settings.pooling == "cls":
        return states[:, 0]
    chosen = ops.expand_dims(ops.cast(ops.equal(roles, RESPONSE), "float32"), -1)
    return ops.sum(states * chosen, axis=1) / ops.sum(chosen, axis=1)


def _head(
    features: Tensor,
    settings: NetworkSettings,
    *,
    name: str = "head",
    outputs: int | None = None,
    bias: float = 0.0,
) -> Tensor:
    def dense(features: Tensor, units: int, **options: Any) -> Tensor:
        dropped = layers.Dropout(settings.head_dropout, dtype="float32")(features)
        small = keras.initializers.TruncatedNormal(stddev=0.02)
        return layers.Dense(units, kernel_initializer=small, dtype="float32", **options)(dropped)

    if settings.head_units:
        features = dense(features, settings.head_units, activation="tanh", name=f"{name}_hidden")
    start = keras.initializers.Constant(bias)
    return dense(features, outputs or settings.outputs, bias_initializer=start, name=name)
