"""Masked language modelling, from the checkpoint's own head."""

from typing import Any, Self

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.encoders.encoder import Encoder, load_layer
from keras_figlang.neural.models.graph import integer_input
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.runtime.devices import computing_in
from keras_figlang.neural.specs.settings import NetworkSettings, Tensor

MASKED_PERCENT = 15


@serializable
class MLMLoss(layers.Layer):
    """States, true ids and marks of the masked positions, to each row's mean loss [rows, 1].

    KerasHub's `MaskedLMHead` starts at random, where this takes the checkpoint's own head.
    """

    def __init__(self, head: layers.Layer, embeddings: layers.Layer, **options: Any) -> None:
        super().__init__(**{"name": "mlm_loss", "dtype": "float32"} | options)
        self._head, self._embeddings = head, embeddings
        self.built = True

    def get_config(self) -> dict[str, Any]:
        parts = {"head": self._head, "embeddings": self._embeddings}
        return super().get_config() | keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))

    def compute_output_spec(self, states: Tensor, ids: Tensor, masked: Tensor) -> Tensor:
        return keras.KerasTensor((None, 1))

    def call(self, states: Tensor, ids: Tensor, masked: Tensor) -> Tensor:
        # Only masked positions are projected. The length bounds them, so shapes stay static.
        most = (ops.shape(masked)[1] * MASKED_PERCENT + 99) // 100
        counted, positions = tf.math.top_k(tf.cast(masked, tf.float32), most)
        chosen = tf.reshape(tf.gather(states, positions, batch_dims=1), (-1, states.shape[-1]))
        logits = self._head(chosen, tf.convert_to_tensor(self._embeddings.tokens.embeddings))
        answers = tf.reshape(tf.gather(ids, positions, batch_dims=1), [-1])
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(answers, logits)
        total = tf.reduce_sum(tf.reshape(losses, tf.shape(counted)) * counted, 1, keepdims=True)
        return tf.math.divide_no_nan(total, tf.reduce_sum(counted, 1, keepdims=True))


class MaskedNetwork:
    """The whole encoder under its MLM head. Masked texts never repeat, so nothing is cached."""

    def __init__(self, settings: NetworkSettings, *, static_shapes: bool = False) -> None:
        encoder, config = Encoder(settings, static_shapes=static_shapes), settings.encoder
        trunk, self.top = encoder.trunk(), encoder.top("encoder")
        self._parts = [part for part in (trunk, self.top) if part]
        with computing_in("float32"):
            self._head = encoder.family.mlm_head(config, "mlm_head")
            self._head(
                *(
                    keras.KerasTensor((rows, config.width))
                    for rows in (None, config.vocabulary_size)
                )
            )
        names = ("conversation_tokens", "conversation_roles", "answers_tokens", "answers_roles")
        inputs = {name: integer_input(name) for name in names}
        states, roles, answers, masked = inputs.values()
        for part in self._parts:
            states = part(states, roles)[-1]
        loss = MLMLoss(self._head, self._parts[0].layers["embeddings"])
        self.model = keras.Model(inputs, loss(states, answers, masked))

    def load_pretrained(self, pretrained: Pretrained) -> None:
        load_layer(self._head, "mlm_head", pretrained)
        for part in self._parts:
            part.load(pretrained)
