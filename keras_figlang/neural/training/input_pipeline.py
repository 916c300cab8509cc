"""The `tf.data` pipelines from tokenised rows to batches.

The rows lie in ragged tensors. A pipeline's elements are row numbers, until its last step gathers
those rows and pads them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from keras_figlang.neural.specs.settings import PADDING
from keras_figlang.neural.text.batches import POOL_BATCHES, TokenArrays, pad
from keras_figlang.neural.text.preprocessing import TokenRow
from keras_figlang.neural.training.steps import Batch

_PREFETCH_BATCHES = 2


class RaggedRows:
    """Each of a model's inputs as one ragged tensor [rows, tokens]."""

    def __init__(self, rows: Sequence[TokenRow]) -> None:
        self._columns: dict[str, tf.RaggedTensor] = {}
        self.lengths = 0
        for view in rows[0]:
            ids, roles = zip(*(row[view] for row in rows), strict=True)
            tokens = tf.RaggedTensor.from_row_lengths(np.concatenate(ids), list(map(len, ids)))
            self._columns[f"{view}_tokens"] = tokens
            self._columns[f"{view}_roles"] = tokens.with_values(np.concatenate(roles))
            self.lengths += tokens.row_lengths()

    def padded(self, numbers: tf.Tensor, length: int | None = None) -> dict[str, tf.Tensor]:
        """By default as long as the longest. The roles hide padding, so its ids can be any."""
        return {
            name: tf.gather(column, numbers).to_tensor(PADDING, shape=[numbers.shape[0], length])
            for name, column in self._columns.items()
        }


@dataclass(frozen=True)
class InputPipeline:
    """For our own trainer, which gives the order, so that a resumed epoch is the unbroken one.

    Every batch has `size` rows: a short one is filled up with rows that weigh nothing.
    """

    size: int
    # The trunk's cached output, to feed in place of token ids.
    states: TokenArrays | None = None
    # A fixed number of tokens, for devices that need static shapes.
    length: int | None = None

    def dataset(
        self, rows: Sequence[TokenRow], labels: Any, batches: Sequence[np.ndarray]
    ) -> tf.data.Dataset:
        counts = np.array([[len(numbers)] for numbers in batches])
        weights = ((np.arange(self.size) < counts) / counts).astype(np.float32)
        filled = np.stack([np.resize(numbers, self.size) for numbers in batches])
        with tf.device("CPU"):
            ragged, labels = RaggedRows(rows), tf.nest.map_structure(tf.constant, labels)

        def batch(numbers: tf.Tensor, weights: tf.Tensor) -> Batch:
            inputs = ragged.padded(numbers, self.length)
            if self.states:
                inputs |= self._cached(self.states, rows, numbers)
            return Batch(inputs, _gather(labels, numbers), weights)

        # Its own thread, since the lookup may run the trunk, and would wait for a shared one.
        options = tf.data.Options()
        options.threading.private_threadpool_size = 1
        dataset = tf.data.Dataset.from_tensor_slices((filled, weights))
        return dataset.map(_unconverted(batch)).prefetch(_PREFETCH_BATCHES).with_options(options)

    def _cached(
        self, states: TokenArrays, rows: Sequence[TokenRow], numbers: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """The one step in Python: an entry is checked, and computed again if it is bad or gone."""
        views = list(rows[0])

        def look_up(numbers: np.ndarray) -> list[np.ndarray]:
            return [pad(states([rows[n][view] for n in numbers]), 0, self.length) for view in views]

        found = tf.numpy_function(look_up, [numbers], [tf.float16] * len(views))
        shape = [self.size, self.length, states.width]
        return {
            f"{view}_tokens": tf.cast(tf.ensure_shape(values, shape), tf.float32)
            for view, values in zip(views, tf.nest.flatten(found), strict=True)
        }


def keras_dataset(
    rows: Sequence[TokenRow], labels: np.ndarray | None, size: int, shuffle: bool, seed: int | None
) -> tf.data.Dataset:
    """For Keras's `fit`, `evaluate` and `predict`. Each pass has another order, if it shuffles."""
    with tf.device("CPU"):
        ragged, targets = RaggedRows(rows), None if labels is None else tf.constant(labels)

    def by_length(pool: tf.Tensor) -> tf.data.Dataset:
        order = tf.argsort(tf.gather(ragged.lengths, pool), stable=True)
        return tf.data.Dataset.from_tensor_slices(tf.gather(pool, order)).batch(size)

    def batch(numbers: tf.Tensor) -> Any:
        inputs = ragged.padded(numbers)
        return inputs if targets is None else (inputs, _gather(targets, numbers))

    numbers, steps = tf.data.Dataset.range(len(rows)), math.ceil(len(rows) / size)
    if shuffle:
        pools = numbers.shuffle(len(rows), seed).batch(size * POOL_BATCHES)
        batches = pools.flat_map(_unconverted(by_length)).shuffle(steps, seed)
    else:
        batches = numbers.batch(size)
    # Without a known length, Keras takes one optimizer step too many in each epoch.
    batches = batches.apply(tf.data.experimental.assert_cardinality(steps))
    return batches.map(_unconverted(batch)).prefetch(_PREFETCH_BATCHES)


def _gather(labels: Any, numbers: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda values: tf.gather(values, numbers), labels)


# AutoGraph is slow, and nothing here needs it.
_unconverted = tf.autograph.experimental.do_not_convert
