"""From features to logits, and from logits to outputs."""

import tensorflow as tf

from keras_figlang.data.targets import Classes, Score, Target
from keras_figlang.neural.specs.settings import Tensor


def activate(target: Target, logits: Tensor) -> Tensor:
    """Outputs [rows, outputs]: probabilities, or the score. The "None" label is left out."""
    if isinstance(target, Score):
        return logits * target.spread
    if isinstance(target, Classes):
        return tf.nn.softmax(logits)
    return tf.nn.sigmoid(logits[:, : target.outputs])
