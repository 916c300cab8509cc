"""From features to logits, and from logits to outputs."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from keras_figlang.data.targets import Classes, Score, Target, output_spans
from keras_figlang.neural.specs.settings import NetworkSettings, Tensor


def dense_head(
    features: Tensor, settings: NetworkSettings, name: str, outputs: int, bias: float
) -> Tensor:
    def dense(features: Tensor, units: int, **options: Any) -> Tensor:
        dropped = layers.Dropout(settings.head_dropout)(features)
        small = keras.initializers.TruncatedNormal(stddev=0.02)
        return layers.Dense(units, kernel_initializer=small, **options)(dropped)

    if settings.head_units:
        activation, _, norm = settings.head_activation.partition("-")
        features = dense(
            features, settings.head_units, activation=activation, name=f"{name}_hidden"
        )
        if norm:
            epsilon = settings.encoder.norm_epsilon
            features = layers.LayerNormalization(epsilon=epsilon, name=f"{name}_norm")(features)
    return dense(features, outputs, bias_initializer=keras.initializers.Constant(bias), name=name)


def activate(target: Target, logits: Tensor) -> Tensor:
    """Outputs [rows, outputs]: probabilities, or the score. The "None" label is left out."""
    if isinstance(target, Score):
        return logits * target.spread
    if isinstance(target, Classes):
        return tf.nn.softmax(logits)
    return tf.nn.sigmoid(logits[:, : target.outputs])


def activate_heads(targets: Sequence[Target], logits: Tensor) -> Tensor:
    """Of heads whose logits stand side by side."""
    heads = zip(targets, output_spans(targets), strict=True)
    return tf.concat([activate(target, logits[:, span]) for target, span in heads], -1)
