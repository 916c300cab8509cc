"""The training loop: epochs, validation, the best weights, checkpoints and stops.

Keras's `fit` fails on several workers, and its `BackupAndRestore` loses the order of the rows and
the state of dropout.
"""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any

import keras
import numpy as np

from keras_figlang.data.metrics import NAMES, format_metric
from keras_figlang.errors import TrainingError
from keras_figlang.neural.runtime.devices import Devices, open_devices
from keras_figlang.neural.specs.settings import TrainingSettings
from keras_figlang.neural.text.batches import TokenArrays, batches_by_length
from keras_figlang.neural.training.checkpoints import (
    CheckpointFolder,
    Checkpoints,
    EpochResult,
    Progress,
)
from keras_figlang.neural.training.input_pipeline import InputPipeline
from keras_figlang.neural.training.optimizer import rate_share
from keras_figlang.neural.training.steps import Batch, Steps, temporary_gradients
from keras_figlang.neural.training.tensorboard_writer import TensorBoardWriter
from keras_figlang.neural.training.training_set import TrainingSet
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.progress import progress_bar
from keras_figlang.runs.signals import deferred_stop
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)


@contextmanager
def open_trainer(
    model: keras.Model,
    training_set: TrainingSet,
    stage: Stage,
    execution: Execution,
    *,
    head: Collection[str] = (),
    layers_above: Mapping[str, int] | None = None,
    states: TokenArrays | None = None,
) -> Iterator["Trainer"]:
    """`head` has the paths of the weights whose rate `head_rate_factor` multiplies.

    `layers_above` says, by path, how many times `layer_decay` multiplies a weight's rate.
    """
    settings, devices = training_set.settings, open_devices(execution)
    factors = [
        settings.head_rate_factor
        if weight.path in head
        else settings.layer_decay ** (layers_above or {}).get(weight.path, 0)
        for weight in model.trainable_weights
    ]
    steps = Steps(
        model,
        training_set.loss,
        factors,
        devices,
        accumulate=execution.accumulate,
        weight_decay=settings.weight_decay,
    )
    pipeline = InputPipeline(
        size=math.ceil(settings.batch_size / steps.row_multiple) * steps.row_multiple,
        states=states,
        length=settings.text.max_length if devices.compiled else None,
    )
    # Only the chief reads or writes the run.
    logs, checkpoints = (
        (stage.logs, CheckpointFolder(stage.scratch, steps.state, model.trainable_weights))
        if devices.is_chief
        else (None, Checkpoints())
    )
    with temporary_gradients(), closing(TensorBoardWriter(logs)) as writer:
        writer.settings(
            settings.hyperparameters | {"seed": training_set.seed, "rows": training_set.rows}
        )
        yield Trainer(
            model,
            training_set,
            pipeline,
            steps,
            devices,
            writer,
            checkpoints,
            execution.checkpoint_seconds,
        )


@dataclass
class Trainer:
    model: keras.Model
    training_set: TrainingSet
    pipeline: InputPipeline
    steps: Steps
    devices: Devices
    writer: TensorBoardWriter
    checkpoints: Checkpoints
    checkpoint_seconds: float
    _saved_at: float = field(default_factory=time.monotonic)

    @property
    def settings(self) -> TrainingSettings:
        return self.training_set.settings

    def run(
        self,
        weights_digest: str,
        finish: Callable[[dict[str, Any]], None],
        *,
        with_epoch_0: bool = False,
    ) -> None:
        """Train to the last epoch. The chief then has the best weights, and calls `finish`.

        `with_epoch_0` makes the starting weights a candidate.
        """
        origin = weights_digest + self.training_set.digest()
        self.devices.require_agreement(origin + self.settings.common_to_workers)
        metric, rows = self.training_set.metric, len(self.training_set.validation_rows)
        progress = self._resume(Progress(origin=origin, metric=metric, validation_rows=rows))
        if with_epoch_0 and not progress.step:
            log.info("Epoch 0, the starting model:")
            self._end_epoch(0, progress)
        with deferred_stop() as stop:
            for epoch in range(
                progress.step // self.training_set.steps_per_epoch, self.settings.epochs
            ):
                self._train_epoch(epoch, progress, stop)
        if stop.is_set():
            raise KeyboardInterrupt
        if self.checkpoints.restore_best(progress):
            record = {"best_epoch": progress.best.epoch, "devices": self.devices.description}
            finish(record | progress.model_dump(include={"metric", "history"}))

    def validate(self) -> tuple[float, float]:
        """The loss and the metric on the validation rows."""
        return self._loss_and_score(self._validation_logits())

    def _loss_and_score(self, logits: np.ndarray) -> tuple[float, float]:
        losses = self.training_set.loss(self.training_set.validation_labels, logits)
        return float(np.mean(losses)), self.training_set.score(logits)

    def _validation_logits(self) -> np.ndarray:
        rows, labels = self.training_set.validation_rows, self.training_set.validation_labels
        # No more rows at once than training takes.
        pipeline = replace(self.pipeline, size=self.pipeline.size // self.steps.accumulate)
        batches = batches_by_length(rows, pipeline.size)
        fed = self.steps.distribute(pipeline.dataset(rows, labels, batches))
        logits = np.concatenate([self.steps.predict(fed)[: len(numbers)] for numbers in batches])
        return logits[np.argsort(np.concatenate(batches))]

    def _resume(self, progress: Progress) -> Progress:
        progress = self.checkpoints.restore(progress)
        progress.step = self.devices.from_chief(progress.step)
        if progress.step:
            self.devices.copy_from_chief(self.steps.state)
            log.info("Resuming at step %d of %d.", progress.step, self._total_steps)
        return progress

    def _train_epoch(self, epoch: int, progress: Progress, stop: Event) -> None:
        rows, batches = self.training_set.epoch(epoch)
        done = progress.step % len(batches)
        fed = self.steps.distribute(
            self.pipeline.dataset(rows, self.training_set.labels, batches[done:])
        )
        title = f"Epoch {epoch + 1}/{self.settings.epochs}"
        with progress_bar(title, total=len(batches), done=done, unit="step") as bar:
            for done, numbers in enumerate(batches[done:], start=done + 1):  # noqa: B020
                stopping = self._train_step(fed, len(numbers), progress, stop)
                bar.set_postfix_str(f"loss {progress.epoch_loss_sum / done:.3f}", refresh=False)
                bar.update()
                last = done == len(batches)
                if last:
                    bar.close()
                    self._end_epoch(epoch + 1, progress)
                if last or stopping or time.monotonic() - self._saved_at > self.checkpoint_seconds:
                    self.checkpoints.save(progress)
                    self._saved_at = time.monotonic()
                if stopping:
                    raise KeyboardInterrupt

    def _train_step(self, fed: Iterator[Batch], rows: int, progress: Progress, stop: Event) -> bool:
        """Take one step, and say whether to stop after it."""
        share = rate_share(progress.step, steps=self._total_steps, warmup=self.settings.warmup)
        rate = self.settings.learning_rate * share
        started = time.perf_counter()
        result = self.steps.train(fed, rate=rate, step=progress.step, stop=stop.is_set())
        _require_finite(result.loss + result.gradient_norm, progress)
        progress.step += 1
        progress.epoch_loss_sum += result.loss
        self.writer.scalars(
            progress.step,
            {
                "train/loss": result.loss,
                "train/gradient_norm": result.gradient_norm,
                "train/learning_rate": rate,
                "train/rows_per_second": rows / (time.perf_counter() - started),
            },
        )
        return result.stop

    def _end_epoch(self, number: int, progress: Progress) -> None:
        logits = self._validation_logits()
        loss, score = self._loss_and_score(logits)
        _require_finite(loss, progress)
        train_loss = progress.epoch_loss_sum / self.training_set.steps_per_epoch
        result = EpochResult(
            epoch=number,
            train_loss=train_loss if number else None,
            validation_loss=loss,
            validation_score=score,
        )
        progress.history.append(result)
        progress.epoch_loss_sum = 0.0
        figures = {"loss": loss, progress.metric: score}
        self.writer.scalars(
            progress.step, {f"validation/{name}": value for name, value in figures.items()}
        )
        shown = (f"{NAMES[name]} {format_metric(name, value)}" for name, value in figures.items())
        log.info("Validation: %s", ", ".join(shown))
        for head in self.training_set.heads_at_chance(logits) if number else ():
            log.warning(
                "After epoch %d %s is at chance on the validation rows. If it stays there, "
                "try a lower learning rate, another seed or more rows.",
                number,
                f"the head {head!r}" if head else "the model",
            )
        if progress.best is result:
            self.checkpoints.save_best(progress)

    @property
    def _total_steps(self) -> int:
        return self.training_set.steps_per_epoch * self.settings.epochs


def _require_finite(value: float, progress: Progress) -> None:
    if not math.isfinite(value):
        raise TrainingError(
            f"The loss became NaN or infinite at step {progress.step + 1}. Any earlier checkpoint "
            "is kept. Train again with a lower --learning-rate."
        )
