"""Adam on TensorFlow's fused kernel, with a learning rate for each weight."""

from collections.abc import Sequence

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Keras's Adam passes over each weight several times, and clips each replica's gradient apart.

    This one expects every replica to bring the same, already summed, gradients.
    """

    def __init__(self, weights: Sequence[tf.Variable], rate_factors: Sequence[float]) -> None:
        self._weights, self._rate_factors = weights, rate_factors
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


def _zeros_like(weight: tf.Variable) -> tf.Variable:
    return tf.Variable(tf.zeros(weight.shape, weight.dtype), trainable=False)
