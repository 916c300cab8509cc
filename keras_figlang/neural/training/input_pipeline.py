"""The `tf.data` pipeline from tokenised rows to batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from keras_figlang.neural.text.batches import TokenArrays, model_inputs
from keras_figlang.neural.text.preprocessing import TokenRow
from keras_figlang.neural.training.steps import Batch


@dataclass(frozen=True)
class InputPipeline:
    """Every batch has `size` rows: a short one is filled up with rows that weigh nothing."""

    size: int
    # The trunk's cached output, to feed in place of token ids.
    states: TokenArrays | None = None
    # A fixed number of tokens, for devices that need static shapes.
    length: int | None = None

    def dataset(
        self, rows: Sequence[TokenRow], labels: Any, batches: Sequence[np.ndarray]
    ) -> tf.data.Dataset:
        def generate() -> Iterator[Batch]:
            for numbers in batches:
                yield self._batch(rows, labels, numbers)

        sample = self._batch(rows, labels, batches[0])
        signature = Batch(
            tf.nest.map_structure(self._tokens_spec, sample.inputs),
            *tf.nest.map_structure(
                lambda array: tf.TensorSpec(array.shape, array.dtype), sample[1:]
            ),
        )
        dataset = tf.data.Dataset.from_generator(generate, output_signature=signature)
        return dataset.map(_single_precision).prefetch(2)

    def _batch(self, rows: Sequence[TokenRow], labels: Any, numbers: np.ndarray) -> Batch:
        filled = np.resize(numbers, self.size)
        inputs = model_inputs([rows[n] for n in filled], states=self.states, length=self.length)
        weights = (np.arange(self.size) < len(numbers)) / len(numbers)
        chosen = tf.nest.map_structure(lambda array: array[filled], labels)
        return Batch(inputs, chosen, weights.astype(np.float32))

    def _tokens_spec(self, array: np.ndarray) -> tf.TensorSpec:
        return tf.TensorSpec((self.size, self.length, *array.shape[2:]), array.dtype)


def _single_precision(batch: Batch) -> Batch:
    return tf.nest.map_structure(
        lambda values: tf.cast(values, tf.float32) if values.dtype == tf.float16 else values, batch
    )
