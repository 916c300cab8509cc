"""All that an unfinished training needs to go on exactly as it would have."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel

from keras_figlang.data.metrics import FEW_ROWS, higher_is_better, tolerance
from keras_figlang.errors import InputError
from keras_figlang.neural.models.storage import load_weights, save_weights
from keras_figlang.runs.arrays import open_arrays, write_arrays

log = logging.getLogger(__name__)

# Raise this when a change to cleaning, batching or the state's layout outdates checkpoints.
CHECKPOINT_VERSION = 2


class EpochResult(BaseModel, frozen=True):
    epoch: int
    # None for epoch 0, which is the model that training started from.
    train_loss: float | None
    validation_loss: float
    validation_score: float


class Progress(BaseModel):
    # A digest of the weights that training started from, and of its data.
    origin: str
    metric: str
    step: int = 0
    epoch_loss_sum: float = 0.0
    history: list[EpochResult] = []
    validation_rows: int = FEW_ROWS

    @property
    def best(self) -> EpochResult:
        """On few rows, the last within `tolerance` of the top that beats any epoch 0."""

        def score(past: EpochResult) -> float:
            return higher_is_better(self.metric, past.validation_score)

        def rank(past: EpochResult) -> tuple[float, float]:
            return score(past), -past.validation_loss

        top = max(self.history, key=rank)
        if self.metric == "loss" or self.validation_rows >= FEW_ROWS:
            return top
        least = score(top) - tolerance(self.metric, top.validation_score, self.validation_rows)
        floor = max([(least, -math.inf), *(rank(past) for past in self.history if past.epoch == 0)])
        return next(past for past in reversed(self.history) if rank(past) >= floor)


class Checkpoints:
    """Those of a worker that is not the chief: it keeps none."""

    def save(self, progress: Progress) -> None: ...

    def restore(self, start: Progress) -> Progress:
        return start

    def save_best(self, progress: Progress) -> None: ...

    def restore_best(self, progress: Progress) -> bool:
        """Whether the model now has the weights of its best epoch."""
        return False


class CheckpointFolder(Checkpoints):
    def __init__(
        self, folder: Path, state: Sequence[tf.Variable], weights: Sequence[keras.Variable]
    ) -> None:
        self._path, self._state, self._weights = folder / "checkpoint.npz", state, weights

    def save(self, progress: Progress) -> None:
        """One file, replaced atomically, so the counters and the weights always belong together."""

        def arrays() -> Iterator[tuple[str, np.ndarray]]:
            yield "version", np.array(CHECKPOINT_VERSION)
            yield "progress", np.array(progress.model_dump_json())
            for index, variable in enumerate(self._state):
                yield str(index), variable.numpy()

        write_arrays(self._path, arrays())
        # Only now is there no checkpoint that counts on an earlier best epoch.
        for result in progress.history:
            if result is not progress.best:
                self._weights_path(result).unlink(missing_ok=True)

    def restore(self, start: Progress) -> Progress:
        path = self._path
        if not path.exists():
            return start
        try:
            with open_arrays(path) as arrays:
                if arrays.get("version") != CHECKPOINT_VERSION:
                    log.info("%s is from another release, so this stage starts again.", path)
                    return start
                progress = Progress.model_validate_json(str(arrays["progress"]))
                if progress.origin == start.origin:
                    for index, variable in enumerate(self._state):
                        variable.assign(arrays[str(index)])
                    return progress
            cause = "was made from other pretrained weights or tokens"
        except InputError:
            cause = "is damaged"
        raise InputError(f"{path} {cause}. Delete it to train this run from the start.")

    def save_best(self, progress: Progress) -> None:
        save_weights(self._weights_path(progress.best), self._weights)

    def restore_best(self, progress: Progress) -> bool:
        load_weights(self._weights_path(progress.best), self._weights)
        return True

    def _weights_path(self, result: EpochResult) -> Path:
        return self._path.with_name(f"epoch-{result.epoch}.npz")
