"""What makes a family's layers save, load, clone and quantise as Keras's own do."""

from collections.abc import Iterator
from typing import Any, Self

import keras
import tensorflow as tf
from keras import layers, saving

from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import Tensor

serializable = saving.register_keras_serializable(package="keras_figlang")


@serializable
class Projection(layers.Dense):
    """A `Dense` without an activation, whose bias also learns in bfloat16 on a CPU."""

    def call(self, inputs: Tensor) -> Tensor:
        if self.compute_dtype == "float32" or self.bias is None:
            return super().call(inputs)
        # Not Dense's BiasAdd: a CPU sums its gradient in bfloat16, which stalls at 256 rows.
        return tf.matmul(inputs, self.kernel) + self.bias

    def quantize(self, mode: str | None = None, type_check: bool = True, **options: Any) -> None:
        # Keras refuses subclasses, lest they compute something else. This one does not.
        super().quantize(mode, type_check=False, **options)


@serializable
class LayerNorm(layers.LayerNormalization):
    """Over the last axis, in seven passes over the states where Keras's makes ten."""

    def call(self, inputs: Tensor) -> Tensor:
        states = tf.cast(inputs, tf.float32)
        centred = states - tf.reduce_mean(states, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self.epsilon) * tf.cast(self.gamma, tf.float32)
        shifted = scaled if self.beta is None else scaled + tf.cast(self.beta, tf.float32)
        return tf.cast(shifted, self.compute_dtype)


@serializable
class Dropout(layers.Dropout):
    """Draws a byte for each value, where Keras's draws four. The rate is rounded to 256ths."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        dropped = min(round(256 * self.rate), 255)
        if not (training and dropped):
            return inputs
        size, seed = tf.size(inputs), tf.cast(self.seed_generator.next(), tf.int32)
        words = tf.random.stateless_uniform([(size + 3) // 4], seed, None, None, tf.int32)
        draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], tf.shape(inputs))
        return inputs * (tf.cast(draws >= dropped, inputs.dtype) * (256 / (256 - dropped)))


class EncoderLayer(layers.Layer):
    """A layer of a pretrained encoder, made from the encoder's shape alone.

    A subclass makes its sublayers in `__init__`, names them, and needs no `get_config`. They take
    its `dtype` and `trainable`, and one that is later frozen or quantised is saved as such.

    Args:
        config: The encoder's shape, which is kept as `self.config`.
        **options: Those of `keras.Layer`, such as `name` and `dtype`.

    Example:
        @keras.saving.register_keras_serializable(package="mine")
        class Scale(EncoderLayer):
            def call(self, states):
                return states * self.config.width**0.5
    """

    def __init__(self, config: EncoderConfig, **options: Any) -> None:
        super().__init__(**options)
        self.config = config

    def __setattr__(self, name: str, value: Any) -> None:
        # Keras hands neither constructor argument down.
        if isinstance(value, layers.Layer) and not value.built:
            value.trainable = value.trainable and self.trainable
            if value.dtype_policy == keras.config.dtype_policy():
                value.dtype_policy = self.dtype_policy
        super().__setattr__(name, value)

    def projection(self, name: str, units: int, *, use_bias: bool = True) -> Projection:
        """It starts at zero, since pretrained or saved weights always replace it."""
        return Projection(units, use_bias=use_bias, kernel_initializer="zeros", name=name)

    def table(self, name: str, size: int) -> layers.Embedding:
        return layers.Embedding(size, self.config.width, embeddings_initializer="zeros", name=name)

    def layer_norm(self, name: str, *, center: bool = True) -> LayerNorm:
        return LayerNorm(epsilon=self.config.norm_epsilon, center=center, name=name)

    def get_config(self) -> dict[str, Any]:
        own = _state(self)
        unlike = {path: _state(each) for path, each in _sublayers(self) if _state(each) != own}
        return super().get_config() | {"config": self.config.model_dump(), "sublayers": unlike}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options: dict[str, Any] = config | {
            "config": EncoderConfig.model_validate(config["config"])
        }
        unlike = options.pop("sublayers", {})
        layer = super().from_config(options)
        for path, each in _sublayers(layer):
            state = unlike.get(path, _state(layer))
            each.trainable, each.dtype_policy = state["trainable"], state["dtype"]
            if state["quantization"]:
                each.quantization_config = saving.deserialize_keras_object(state["quantization"])
        return layer


def _state(layer: layers.Layer) -> dict[str, Any]:
    """What can be changed in a layer after it is made."""
    return {
        "trainable": layer.trainable,
        "dtype": layer.dtype_policy.name,
        "quantization": saving.serialize_keras_object(getattr(layer, "quantization_config", None)),
    }


def _sublayers(layer: layers.Layer, scope: str = "") -> Iterator[tuple[str, layers.Layer]]:
    """Each by its path below `layer`, parents first."""
    for each in layer._flatten_layers(include_self=False, recursive=False):
        yield scope + each.name, each
        yield from _sublayers(each, f"{scope}{each.name}/")
