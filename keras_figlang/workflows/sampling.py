"""From a task's rows to those that a run trains and validates on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keras_figlang.data.copies import copy_keys, format_2_copy_keys, repeats, row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.splits import (
    apart_from,
    stratified_rows,
    stratified_sample,
    validation_rows,
)
from keras_figlang.data.targets import Classes, Target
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
                sides[splits[place] if splits and not row.is_suggested else "train"][place] = row
        if skipped := len(examples) - sum(map(len, sides.values())):
            log.warning("Skipping %d rows whose text is empty.", skipped)
        self.train, self.dev = sides["train"], sides["dev"]
        self.test = list(sides["test"].values())

    def add_dev_file(self, other: "Sides") -> None:
        if self.dev:
            raise InputError("The split column marks dev rows already. Leave out --dev.")
        self.dev = other.dev or {n: row for n, row in other.train.items() if not row.is_suggested}
        self.test += other.test
        if not _labelled(self.dev):
            raise InputError(
                "The file of --dev has no labelled row, but for test rows and suggested ones."
            )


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
        self._test = self._reserved[len(sides.dev) :]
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
        places = [place for place, row in labelled.items() if not row.is_suggested]
        chosen = stratified_rows(
            [labelled[n] for n in places], settings.limit or len(places), seed=seed
        )
        sampled = {places[index] for index in chosen}
        self._labelled = {n: row for n, row in labelled.items() if row.is_suggested or n in sampled}
        self._heads = {name: head.target for name, head in settings.heads.items()}
        for number, target in enumerate(self._heads.values() or [settings.target]):
            _require_labels(target, [row.for_head(number) for row in self._labelled.values()])

    def choose_validation_rows(self, share: float) -> tuple[int, ...]:
        if self._dev:
            return tuple(self._dev)
        fair = {place: row for place, row in self._labelled.items() if not row.is_suggested}
        if not (rows := list(fair.values())):
            raise InputError(
                "Every labelled row was suggested by a model, so none is fair to validate on. "
                "Label some rows that are drawn at random too, and give them with --data or --dev."
            )
        barred = set(np.flatnonzero(repeats(rows, self._earlier_rows)).tolist())
        held_out = validation_rows(rows, seed=self._settings.seed, share=share, barred=barred)
        return tuple(place for index, place in enumerate(fair) if index in held_out)

    def split(self, record: Record, *, warn: bool = False) -> TrainingData:
        held_out = set(record.validation_rows)
        candidates = (self._dev or self._labelled).items()
        train = [row for n, row in self._labelled.items() if self._dev or n not in held_out]
        validation = [replace(row, soft_label=None) for n, row in candidates if n in held_out]
        suggested = [row for row in train if row.is_suggested]
        apart = apart_from([*validation, *self._reserved], suggested)
        if warn and len(apart) < len(suggested):
            message = (
                "Dropping %d suggested rows that share a thread with a validation or test row."
            )
            log.warning(message, len(suggested) - len(apart))
        data = TrainingData(
            target=self._settings.target,
            heads=self._heads,
            train=[*apart, *(row for row in train if not row.is_suggested)],
            validation=validation,
            seed=self._settings.seed,
            reserved=self._reserved,
            test=self._test,
            copy_keys=copy_keys if record.format_version > 2 else format_2_copy_keys,
        )
        for number, name in enumerate(self._heads):
            if not ((own := data.for_head(number)).train and own.validation):
                side = "validation" if own.train else "training"
                raise InputError(f"No {side} row has a label in {name!r}. Label more rows.")
        return replace(data, unlabelled=data.poolable(self._pool))


def _require_labels(target: Target, rows: Sequence[Example]) -> None:
    present = {row.label for row in rows} - {None}
    if isinstance(target, Classes) and len(present) < 2:
        missing = min(set(target.names) - present)
        raise InputError(f"No training row has the label {missing}. Train on more rows.")
    if not present:
        raise InputError("No labelled row is marked for training.")


def _labelled(rows: Placed) -> Placed:
    return {place: row for place, row in rows.items() if row.label is not None}


def _without(rows: Placed, hashes: np.ndarray, what: str) -> Placed:
    repeated = repeats(list(rows.values()), hashes)
    if rows and repeated.all():
        raise InputError(f"No row is left after dropping the {len(rows):,} {what}.")
    if repeated.any():
        log.warning("Dropping %d %s.", repeated.sum(), what)
    return {place: rows[place] for place, drop in zip(rows, repeated, strict=True) if not drop}
