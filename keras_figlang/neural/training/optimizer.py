"""AdamW on TensorFlow's fused kernel, with a learning rate for each weight."""

import re
from collections.abc import Sequence

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
_BIAS_OR_NORM = re.compile(r"(bias|beta|gamma|scale)(:\d+)?$")


class Adam:
    """Keras's Adam passes over each weight several times, and clips each replica's gradient apart.

    This one expects every replica to bring the same, already summed, gradients.
    """

    def __init__(
        self,
        weights: Sequence[tf.Variable],
        rate_factors: Sequence[float],
        weight_decay: float = 0.0,
    ) -> None:
        self._weights, self._rate_factors, self._weight_decay = weights, rate_factors, weight_decay
        self._means = [_zeros_like(weight) for weight in weights]
        self._squares = [_zeros_like(weight) for weight in weights]

    @property
    def variables(self) -> list[tf.Variable]:
        return [*self._means, *self._squares]

    def apply(self, gradients: Sequence[tf.Tensor], *, rate: tf.Tensor, step: tf.Tensor) -> None:
        """Update this replica's copy of the weights. `step` counts from 0."""
        for weight, mean, square, gradient, factor in zip(
            self._weights, self._means, self._squares, gradients, self._rate_factors, strict=True
        ):
            if self._weight_decay and _decays(weight):
                shrinkage = rate * factor * self._weight_decay * weight
                tf.raw_ops.AssignSubVariableOp(resource=weight.handle, value=shrinkage)
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=BETA_1 ** (step + 1),
                beta2_power=BETA_2 ** (step + 1),
                lr=rate * factor,
                beta1=BETA_1,
                beta2=BETA_2,
                epsilon=EPSILON,
                grad=gradient,
            )


def rate_share(step: int, *, steps: int, warmup: float) -> float:
    """The share of the peak rate: up in a line during warm-up, then down in a line."""
    rising = int(steps * warmup)
    return (step + 1) / (rising + 1) if step < rising else (steps - step) / (steps - rising)


def _decays(weight: tf.Variable) -> bool:
    """Kernels and embeddings do. The bias of Keras's attention, or of a GRU, has two axes too."""
    return weight.shape.rank > 1 and not _BIAS_OR_NORM.search(weight.name)


def _zeros_like(weight: tf.Variable) -> tf.Variable:
    return tf.Variable(tf.zeros(weight.shape, weight.dtype), trainable=False)
