"""What the Transformer layers of every family share."""

import math
from collections.abc import Callable
from typing import Any, Literal

import keras
import tensorflow as tf
from keras import ops

from keras_figlang.neural.encoders.base import EncoderLayer
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import PADDING, Tensor

Positions = Literal["all", "tokens", "response", "cls"]


def exact_gelu(inputs: Tensor, training: bool = False) -> Tensor:
    """In float32, since a CPU has no fast error function for bfloat16."""
    if training:
        return _gelu_with_gradient(inputs)
    # Converters know this form, and have one operation for it.
    return ops.cast(ops.gelu(ops.cast(inputs, "float32"), approximate=False), inputs.dtype)


@tf.custom_gradient
def _gelu_with_gradient(inputs: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Written out, the two take two thirds of the time."""
    wide = tf.cast(inputs, tf.float32)
    scaled = wide * 0.5**0.5
    cdf = tf.math.erf(scaled) * 0.5 + 0.5

    def gradient(upstream: Tensor) -> Tensor:
        slope = cdf + scaled * tf.exp(-tf.square(scaled)) * math.pi**-0.5
        return upstream * tf.cast(slope, inputs.dtype)

    return tf.cast(wide * cdf, inputs.dtype), gradient


class TransformerLayer(EncoderLayer):
    """States [rows, tokens, width] and roles [rows, tokens] to states.

    Three quarters of its work follows attention, and is done only at `positions`, which the
    encoder sets; the others come out as zeros. Only "all" has static shapes.

    Args:
        config: The encoder's shape.
        depth: Its place in the encoder, from 0, for a family whose layers differ.
        positions: "all", "tokens" (no padding), "response" or "cls".
        **options: Those of `keras.Layer`.

    Example:
        class Residual(TransformerLayer):
            def attend(self, flat, roles, training):
                return flat

            def transform(self, flat, mixed, training):
                return flat + mixed
    """

    def __init__(
        self, config: EncoderConfig, depth: int = 0, positions: Positions = "all", **options: Any
    ) -> None:
        super().__init__(config, **options)
        self.depth, self.positions = depth, positions

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"depth": self.depth, "positions": self.positions}

    def attend(self, flat: Tensor, roles: Tensor, training: bool) -> Tensor:
        """The work that mixes tokens. `flat` and the result are [rows * tokens, width]."""
        raise NotImplementedError

    def transform(self, flat: Tensor, mixed: Tensor, training: bool) -> Tensor:
        """The rest, token by token, from the layer's input and the result of `attend`."""
        raise NotImplementedError

    def by_head(self, flat: Tensor, roles: Tensor) -> Tensor:
        """[rows * tokens, width] as [rows, heads, tokens, width / heads]."""
        heads = self.config.heads
        split = ops.reshape(flat, (*ops.shape(roles), heads, self.config.width // heads))
        return ops.transpose(split, (0, 2, 1, 3))

    def attention_weights(
        self, query: Tensor, key: Tensor, roles: Tensor, reach: int | None = None
    ) -> Tensor:
        """[rows, heads, tokens, tokens]: none on padding, or more than `reach` tokens away."""
        scores = tf.matmul(query, key, transpose_b=True)
        masked = ops.expand_dims(ops.expand_dims(ops.equal(roles, PADDING), 1), 1)
        if reach is not None:
            positions = tf.range(ops.shape(roles)[1])
            masked |= tf.abs(ops.expand_dims(positions, 1) - positions) > reach
        scale = (self.config.width // self.config.heads) ** -0.5
        return tf.nn.softmax(scores * scale - 1e9 * ops.cast(masked, scores.dtype))

    def mix(self, weights: Tensor, value: Tensor) -> Tensor:
        """The heads' weighted values, side by side again: [rows * tokens, width]."""
        mixed = ops.transpose(tf.matmul(weights, value), (0, 2, 1, 3))
        return ops.reshape(mixed, (-1, self.config.width))

    def compute_output_spec(self, states: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def call(self, states: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        rows, tokens, width = ops.shape(states)
        # As one matrix: on three axes, TensorFlow finds each row's kernel gradient apart.
        flat = ops.reshape(states, (-1, width))
        mixed = self.attend(flat, roles, training)
        if self.positions == "all":
            output = self.transform(flat, mixed, training)
        else:
            positions = tf.cast(tf.where(tf.reshape(self._is_wanted(roles), [-1])), tf.int32)
            output = self.transform(
                tf.gather_nd(flat, positions), tf.gather_nd(mixed, positions), training
            )
            output = tf.scatter_nd(positions, output, tf.shape(flat))
        return ops.reshape(output, (rows, tokens, width))

    def _is_wanted(self, roles: Tensor) -> Tensor:
        if self.positions == "cls":
            return tf.broadcast_to(tf.range(tf.shape(roles)[1]) == 0, tf.shape(roles))
        if self.positions == "response":
            # The view `context` has none, and is pooled whole.
            return roles == tf.reduce_max(roles, axis=1, keepdims=True)
        return roles != PADDING
