"""Masked language modelling, from the checkpoint's own head."""

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.neural.encoders.encoder import build_top, build_trunk
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.specs.settings import EncoderConfig, NetworkSettings, Tensor

MASKED_PERCENT = 15


class MLMHead(layers.Layer):
    """States, true ids and marks of the masked positions, to each row's mean loss [rows, 1]."""

    def __init__(self, config: EncoderConfig, words: layers.Embedding) -> None:
        super().__init__(name="mlm_head", dtype="float32")
        self._config, self._words = config, words
        self.dense = layers.Dense(config.width, name="dense", dtype="float32")
        self.norm = layers.LayerNormalization(
            epsilon=config.norm_epsilon, name="norm", dtype="float32"
        )

    def build(self, states_shape: tuple, ids_shape: tuple, masked_shape: tuple) -> None:
        for layer in (self.dense, self.norm):
            layer.build((None, self._config.width))
        self.bias = self.add_weight((self._config.vocabulary_size,), "zeros", name="bias")

    def compute_output_spec(self, states: Tensor, ids: Tensor, masked: Tensor) -> Tensor:
        return keras.KerasTensor((None, 1))

    def call(self, states: Tensor, ids: Tensor, masked: Tensor) -> Tensor:
        # Only masked positions are projected. The length bounds them, so shapes stay static.
        most = (ops.shape(masked)[1] * MASKED_PERCENT + 99) // 100
        counted, positions = tf.math.top_k(tf.cast(masked, tf.float32), most)
        chosen = tf.reshape(tf.gather(states, positions, batch_dims=1), (-1, self._config.width))
        features = self.norm(ops.gelu(self.dense(chosen), approximate=False))
        logits = tf.matmul(features, self._words.embeddings, transpose_b=True) + self.bias
        answers = tf.reshape(tf.gather(ids, positions, batch_dims=1), [-1])
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(answers, logits)
        total = tf.reduce_sum(tf.reshape(losses, tf.shape(counted)) * counted, 1, keepdims=True)
        return tf.math.divide_no_nan(total, tf.reduce_sum(counted, 1, keepdims=True))


class MaskedNetwork:
    """The whole encoder under its MLM head. Masked texts never repeat, so nothing is cached."""

    def __init__(self, settings: NetworkSettings, *, static_shapes: bool = False) -> None:
        trunk = build_trunk(settings, static_shapes=static_shapes)
        self.top = build_top("encoder", settings, static_shapes=static_shapes, pooled=False)
        self._parts = [part for part in (trunk, self.top) if part]
        self._head = MLMHead(settings.encoder, self._parts[0].layers[None].tokens)
        names = ("conversation_tokens", "conversation_roles", "answers_tokens", "answers_roles")
        inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names}
        states, roles, answers, masked = inputs.values()
        for part in self._parts:
            states = part(states, roles)[-1]
        self.model = keras.Model(inputs, self._head(states, answers, masked))

    def load_pretrained(self, pretrained: Pretrained) -> None:
        head = self._head
        weights = [*head.dense.weights, *head.norm.weights, head.bias]
        for weight, array in zip(weights, pretrained.mlm_head(), strict=True):
            weight.assign(array)
        for part in self._parts:
            part.load(pretrained)
