"""From a task's rows to those that a run trains and validates on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keras_figlang.data.copies import copy_keys, format_2_copy_keys, repeats, row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.splits import stratified_rows, stratified_sample, validation_rows
from keras_figlang.data.targets import Classes
from keras_figlang.errors import InputError
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.run import Record, RunSettings

log = logging.getLogger(__name__)

# Rows by their position in their file.
Placed = dict[int, Example]


class Sides:
    """The rows that have a text, on the sides where the user put them."""

    def __init__(self, examples: Sequence[Example], splits: Sequence[str] | None = None) -> None:
        sides: dict[str, Placed] = {"train": {}, "dev": {}, "test": {}}
        for place, row in enumerate(examples):
            if row.response.strip():
                sides[splits[place] if splits else "train"][place] = row
        if skipped := len(examples) - sum(map(len, sides.values())):
            log.warning("Skipping %d rows whose text is empty.", skipped)
        self.train, self.dev = sides["train"], sides["dev"]
        self.test = list(sides["test"].values())

    def add_dev_file(self, other: "Sides") -> None:
        if self.dev:
            raise InputError("The split column marks dev rows already. Leave out --dev.")
        self.dev = other.dev or other.train
        self.test += other.test
        if not _labelled(self.dev):
            raise InputError("The file of --dev has no labelled row that is not a test row.")


class Sample:
    def __init__(
        self,
        sides: Sides,
        more_unlabelled: Sequence[Example],
        settings: RunSettings,
        earlier_rows: np.ndarray | None = None,
    ) -> None:
        """`earlier_rows` hash the rows that a teacher, or the run to start from, was fitted on."""
        self._settings, seed = settings, settings.seed
        self._earlier_rows = row_hashes([]) if earlier_rows is None else earlier_rows
        self._reserved = [replace(row, label=None) for row in (*sides.dev.values(), *sides.test)]
        pool = [*sides.train.values(), *more_unlabelled]
        pool = [row for row in pool if row.label is None and row.response.strip()]
        self._pool = stratified_sample(pool, settings.limit or len(pool), seed=seed)
        self._dev = _without(
            _labelled(sides.dev), self._earlier_rows, "dev rows that the earlier run was trained on"
        )
        labelled = _without(
            _labelled(sides.train),
            row_hashes(self._reserved),
            "training rows that repeat a dev or test row",
        )
        places, rows = list(labelled), list(labelled.values())
        chosen = stratified_rows(rows, settings.limit or len(rows), seed=seed)
        self._labelled = {places[index]: rows[index] for index in chosen}
        present = {row.label for row in self._labelled.values()}
        if isinstance(settings.target, Classes) and len(present) < 2:
            missing = min(set(settings.target.names) - present)
            raise InputError(f"No training row has the label {missing}. Train on more rows.")
        if not present:
            raise InputError("No labelled row is marked for training.")

    def choose_validation_rows(self, share: float) -> tuple[int, ...]:
        if self._dev:
            return tuple(self._dev)
        rows = list(self._labelled.values())
        barred = set(np.flatnonzero(repeats(rows, self._earlier_rows)).tolist())
        held_out = validation_rows(rows, seed=self._settings.seed, share=share, barred=barred)
        return tuple(place for index, place in enumerate(self._labelled) if index in held_out)

    def split(self, record: Record) -> TrainingData:
        held_out = set(record.validation_rows)
        candidates = (self._dev or self._labelled).items()
        data = TrainingData(
            target=self._settings.target,
            train=[row for n, row in self._labelled.items() if self._dev or n not in held_out],
            validation=[
                replace(row, soft_label=None) for place, row in candidates if place in held_out
            ],
            seed=self._settings.seed,
            reserved=self._reserved,
            copy_keys=copy_keys if record.format_version > 2 else format_2_copy_keys,
        )
        return replace(data, unlabelled=data.poolable(self._pool))


def _labelled(rows: Placed) -> Placed:
    return {place: row for place, row in rows.items() if row.label is not None}


def _without(rows: Placed, hashes: np.ndarray, what: str) -> Placed:
    repeated = repeats(list(rows.values()), hashes)
    if rows and repeated.all():
        raise InputError(f"No row is left after dropping the {len(rows):,} {what}.")
    if repeated.any():
        log.warning("Dropping %d %s.", repeated.sum(), what)
    return {place: rows[place] for place, drop in zip(rows, repeated, strict=True) if not drop}
