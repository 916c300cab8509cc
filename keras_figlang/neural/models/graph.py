"""What an architecture builds its graph from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops
from keras.src.backend.common import global_state

from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.encoders.encoder import Encoder, LayerStack
from keras_figlang.neural.models.heads import dense_head
from keras_figlang.neural.runtime.devices import computing_in
from keras_figlang.neural.specs.architecture import View
from keras_figlang.neural.specs.settings import PADDING, NetworkSettings, Tensor


class Graph:
    """The part of a network above the trunk. An architecture's own layers compute in float32."""

    def __init__(self, settings: NetworkSettings, encoder: Encoder) -> None:
        self.settings, self._encoder = settings, encoder
        self._architecture, self._precision = settings.architecture, keras.config.dtype_policy()
        self._inputs: dict[str, Tensor] = {}
        self.tops: dict[str, LayerStack] = {}

    def encode(self, view: View, *, encoder: str = "encoder") -> tuple[list[Tensor], Tensor]:
        """The states [rows, tokens, width] of the layers that are read, lowest first, and roles.

        Calls that name the same `encoder` share its weights.
        """
        tokens, roles = f"{view}_tokens", f"{view}_roles"
        if tokens not in self._inputs:
            self._inputs[tokens] = (
                integer_input(tokens)
                if self.settings.trunk_layers is None
                else keras.Input((None, self.settings.state_width), name=tokens)
            )
            self._inputs[roles] = integer_input(roles)
        with computing_in(self._precision):
            if encoder not in self.tops:
                self.tops[encoder] = self._encoder.top(
                    encoder, pools_only=self._architecture.pools_only
                )
            states = self.tops[encoder](self._inputs[tokens], self._inputs[roles])
        read = states[-self._architecture.layers :]
        if self.settings.trunk_layers == self.settings.encoder.layers:
            # No layer reads the roles then, and Keras 3.13 refuses an input that is not used.
            present = ops.expand_dims(self.mask(self._inputs[roles]), -1)
            read = [ops.where(present, each, 0.0) for each in read]
        return [ops.cast(each, "float32") for each in read], self._inputs[roles]

    def mask(self, roles: Tensor) -> Tensor:
        """[rows, tokens], false at padding. What the states hold there must not be read."""
        return ops.not_equal(roles, PADDING)

    def join(
        self, first: Tensor, first_roles: Tensor, second: Tensor, second_roles: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The states and roles of one text after another, with no padding between them."""
        return JoinInTime()(first, first_roles, second, second_roles)

    def pool(self, states: Tensor, roles: Tensor) -> Tensor:
        """One vector a row, as `pooling` says: the first token's, or the response's mean."""
        if self.settings.pooling == "cls":
            return states[:, 0]
        # The greatest role is the response's, but for the view `context`.
        last = ops.max(roles, axis=1, keepdims=True)
        chosen = ops.expand_dims(ops.cast(ops.equal(roles, last), "float32"), -1)
        return ops.sum(states * chosen, axis=1) / ops.sum(chosen, axis=1)

    def head(
        self, features: Tensor, *, name: str = "head", outputs: int | None = None, bias: float = 0.0
    ) -> Tensor:
        """Logits [rows, outputs], by default as many as the target needs."""
        return dense_head(features, self.settings, name, outputs or self.settings.outputs, bias)

    def build(self) -> keras.Model:
        architecture = self._architecture
        with _fresh_layer_names(), computing_in("float32"):
            logits = architecture.build(self)
        encoded = sorted({name.partition("_")[0] for name in self._inputs})
        if encoded != list(architecture.views):
            raise InputError(
                f"{architecture.name} encodes {encoded}, but declares the views "
                f"{list(architecture.views)}."
            )
        if tuple(logits.shape[1:]) != (self.settings.outputs,):
            raise InputError(
                f"{architecture.name} must give logits [rows, {self.settings.outputs}], as "
                f"graph.head does, and gives {logits.shape}."
            )
        model = keras.Model(self._inputs, logits, name="top")
        if any(isinstance(layer, layers.BatchNormalization) for layer in model.layers):
            raise InputError(
                f"{architecture.name} has a BatchNormalization, whose statistics would count "
                "padding and be lost on resuming. Use LayerNormalization."
            )
        return model


def integer_input(name: str) -> Tensor:
    return keras.Input((None,), dtype="int32", name=name)


@contextmanager
def _fresh_layer_names() -> Iterator[None]:
    """Weights are stored by name, and Keras numbers unnamed layers across the whole process.

    Its public way to count afresh, `clear_session`, would reset the user's other state too.
    """
    counts = global_state.get_global_attribute("object_name_uids")
    global_state.set_global_attribute("object_name_uids", None)
    try:
        yield
    finally:
        global_state.set_global_attribute("object_name_uids", counts)


@serializable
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
