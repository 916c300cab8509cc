"""Which rows a run has seen, so that it is not scored on them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_figlang.data.copies import repeats, row_hashes
from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.run import Run
from keras_figlang.workflows.run_data import built_in_task, own_task
from keras_figlang.workflows.sampling import Sample, Sides


class SeenRows(NamedTuple):
    """Row hashes."""

    fitted: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, data: TrainingData, teacher: "SeenRows | None" = None) -> "SeenRows":
        own = cls(row_hashes(data.train), row_hashes(data.validation), row_hashes(data.test))
        joined = zip(own, teacher or own, strict=True)
        # Sorted, so that their order tells nothing of the file.
        return cls(*(np.unique(np.vstack(pair), axis=0) for pair in joined))

    def save(self, run: Run) -> None:
        write_arrays(run.row_hashes, self._asdict().items())


def are_test_rows(
    run: Run, examples: Sequence[Example], task: Task, splits: Sequence[str] | None
) -> np.ndarray:
    """By their file's split column, or because they were test rows in the run's own file."""
    if isinstance(task, OwnTask):
        task.require_clear_splits()
    seen = seen_rows(run) if run.row_hashes.exists() else None
    marked = np.array([side == "test" for side in splits or [""] * len(examples)], bool)
    return marked | repeats(examples, seen.test) if seen else marked


def dev_file_of(run: Run, flag: str) -> DataFile:
    """The run's dev file, where it was in training. `flag` would name it anew."""
    stored = run.record.dev_file
    if stored is None or stored.path is None or not stored.path.is_file():
        place = f"is no longer at {stored.path}" if stored else "was not a file"
        raise InputError(f"The dev data of {run.folder} {place}. Give it with --{flag}.")
    return stored


def seen_rows(
    run: Run, at_hand: list[Example] | None = None, data_dir: Path | None = None
) -> SeenRows | None:
    """None if unknown. An earlier format needs its training file, which may be `at_hand`."""
    if run.row_hashes.exists():
        with open_arrays(run.row_hashes) as arrays:
            return SeenRows(*(arrays.get(name, row_hashes([])) for name in SeenRows._fields))
    if run.record.format_version > 2:
        return None
    examples = at_hand or []
    if fingerprint(examples) != run.settings.data:
        with suppress(InputError):
            task = built_in_task(run) or own_task(run, None, Columns())
            examples = task.read("train", data_dir)
    if fingerprint(examples) != run.settings.data:
        return None
    return SeenRows.of(Sample(Sides(examples), [], run.settings).split(run.record))
