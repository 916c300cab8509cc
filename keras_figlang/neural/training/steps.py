"""One training step and one prediction step, the same on one device or many."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry

from keras_figlang.neural.runtime.devices import Devices
from keras_figlang.neural.training.optimizer import Adam

MAX_GRADIENT_NORM = 1.0


class Batch(NamedTuple):
    """Arrays with a leading axis of rows. `weights` are the rows' weights in the batch's loss."""

    inputs: Any
    labels: Any
    weights: Any


class StepResult(NamedTuple):
    loss: float
    gradient_norm: float
    stop: bool


@contextmanager
def temporary_gradients() -> Iterator[None]:
    """TensorFlow registers each traced custom gradient for good, and has no call to undo that.

    Each holds its step's graph, and so the weights and the optimizer's moments.
    """
    earlier = set(gradient_registry.list())
    try:
        yield
    finally:
        for name in set(gradient_registry.list()) - earlier:
            if name.startswith("CustomGradient-"):
                del gradient_registry._registry[name]


class Steps:
    """Runs `model` on the devices. Every batch must have a multiple of `row_multiple` rows."""

    def __init__(
        self,
        model: keras.Model,
        loss: Callable[[Any, tf.Tensor], tf.Tensor],
        rate_factors: Sequence[float],
        devices: Devices,
        *,
        accumulate: int = 1,
        weight_decay: float = 0.0,
    ) -> None:
        self._model, self._devices, self.accumulate = model, devices, accumulate
        self._loss = loss
        self._weights = [weight.value for weight in model.trainable_weights]
        weights = {id(weight) for weight in model.weights}
        self._seeds = [item.value for item in model.variables if id(item) not in weights]
        with devices.building():
            self._optimizer = Adam(self._weights, rate_factors, weight_decay)
        self._train = self._distributed(self._train_replica)
        self._predict = self._distributed(self._predict_replica)

    @property
    def row_multiple(self) -> int:
        return self._devices.replicas * self.accumulate

    @property
    def state(self) -> list[tf.Variable]:
        """All that training changes: weights, dropout seeds and the optimizer's moments."""
        return [*self._weights, *self._seeds, *self._optimizer.variables]

    def distribute(self, batches: tf.data.Dataset) -> Iterator[Batch]:
        """Every worker makes the same batches, and each replica takes its share of the rows."""
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        return iter(
            self._devices.strategy.experimental_distribute_dataset(batches.with_options(options))
        )

    def train(
        self, batches: Iterator[Batch], *, rate: float, step: int, stop: bool = False
    ) -> StepResult:
        """Update the weights on the next batch. The result says if any worker asked to stop."""
        numbers = tf.constant([rate, step, stop], tf.float32)
        loss, norm, stops = self._train(batches, numbers).numpy().tolist()
        return StepResult(loss, norm, stops > 0)

    def predict(self, batches: Iterator[Batch]) -> np.ndarray:
        """The next batch's logits [rows, outputs]."""
        return self._predict(batches).numpy()

    def _distributed(self, replica_step: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        strategy = self._devices.strategy
        # TPUStrategy compiles the replicas' step itself.
        if self._devices.compiled and not isinstance(strategy, tf.distribute.TPUStrategy):
            replica_step = tf.function(replica_step, autograph=False, jit_compile=True)

        # It takes the iterator, since a batch would have it traced again for each new length.
        def step(batches: Iterator[Batch], *arguments: tf.Tensor) -> tf.Tensor:
            results = strategy.run(replica_step, (next(batches), *arguments))
            return strategy.experimental_local_results(results)[0]

        return tf.function(step, autograph=False)

    def _predict_replica(self, batch: Batch) -> tf.Tensor:
        logits = self._model(batch.inputs, training=False)
        return tf.distribute.get_replica_context().all_gather(logits, axis=0)

    def _train_replica(self, batch: Batch, numbers: tf.Tensor) -> tf.Tensor:
        rate, step, stop = tf.unstack(numbers)
        gradients_of = self._accumulated if self.accumulate > 1 else self._loss_and_gradients
        with self._seeds_of_replica():
            local = gradients_of(batch)
        stops, loss, *gradients = tf.distribute.get_replica_context().all_reduce(
            "SUM", [stop, *local]
        )
        gradients, norm = tf.clip_by_global_norm(gradients, MAX_GRADIENT_NORM)
        self._optimizer.apply(gradients, rate=rate, step=step)
        return tf.stack([loss, norm, stops])

    @contextmanager
    def _seeds_of_replica(self) -> Iterator[None]:
        """Seeds are mirrored, so every replica would draw the same dropout masks.

        Each shifts its copy for the step alone, so that one copy is all that a checkpoint needs.
        """
        seeds = self._seeds if self._devices.replicas > 1 else []
        # A seed is a key and a counter.
        shift = tf.stack([tf.distribute.get_replica_context().replica_id_in_sync_group, 0])
        for seed in seeds:
            seed.assign_add(tf.cast(shift, seed.dtype))
        yield
        for seed in seeds:
            seed.assign_sub(tf.cast(shift, seed.dtype))

    def _loss_and_gradients(self, batch: Batch) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = self._model(batch.inputs, training=True)
            loss = tf.reduce_sum(self._loss(batch.labels, logits) * batch.weights)
        # A TensorFlow Hub encoder has weights that no architecture reads, such as its pooler's.
        gradients = tape.gradient(loss, self._weights, unconnected_gradients="zero")
        return [loss, *map(tf.convert_to_tensor, gradients)]

    def _accumulated(self, batch: Batch) -> list[tf.Tensor]:
        def in_parts(rows: tf.Tensor) -> tf.Tensor:
            return tf.stack(tf.split(rows, self.accumulate))

        parts = tf.nest.map_structure(in_parts, batch)

        def add_part(
            index: tf.Tensor, totals: list[tf.Tensor]
        ) -> tuple[tf.Tensor, list[tf.Tensor]]:
            part = tf.nest.map_structure(lambda stacked: stacked[index], parts)
            found = self._loss_and_gradients(part)
            return index + 1, [total + value for total, value in zip(totals, found, strict=True)]

        zeros = [tf.zeros(()), *(tf.zeros(weight.shape) for weight in self._weights)]
        return tf.while_loop(
            lambda index, _: index < self.accumulate,
            add_part,
            (0, zeros),
            parallel_iterations=1,
            maximum_iterations=self.accumulate,
        )[1]
