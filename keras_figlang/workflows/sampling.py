"""From a task's rows to those that a run trains and validates on."""

import logging
from collections.abc import Sequence

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import (
    apart_from,
    stratified_rows,
    stratified_sample,
    validation_rows,
)
from keras_figlang.data.targets import Classes
from keras_figlang.errors import InputError
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.run import RunSettings

log = logging.getLogger(__name__)


class Sample:
    def __init__(
        self, examples: Sequence[Example], more_unlabelled: Sequence[Example], settings: RunSettings
    ) -> None:
        self._settings, seed = settings, settings.seed
        everything = [*examples, *more_unlabelled]
        with_text = {n: row for n, row in enumerate(everything) if row.response.strip()}
        if skipped := len(everything) - len(with_text):
            log.warning("Skipping %d rows whose text is empty.", skipped)
        pool = [row for row in with_text.values() if row.label is None]
        self._pool = stratified_sample(pool, settings.limit or len(pool), seed=seed)
        places = [n for n, row in with_text.items() if row.label is not None]
        chosen = stratified_rows(
            [examples[n] for n in places], settings.limit or len(places), seed=seed
        )
        # By their position among the task's rows.
        self._labelled = {places[index]: examples[places[index]] for index in chosen}
        present = {row.label for row in self._labelled.values()}
        if isinstance(settings.target, Classes) and len(present) < 2:
            missing = min(set(settings.target.names) - present)
            raise InputError(f"No training row has the label {missing}. Train on more rows.")

    def choose_validation_rows(self) -> tuple[int, ...]:
        held_out = validation_rows(list(self._labelled.values()), seed=self._settings.seed)
        return tuple(place for index, place in enumerate(self._labelled) if index in held_out)

    def split(self, validation_places: Sequence[int]) -> TrainingData:
        held_out = set(validation_places)
        validation = [row for place, row in self._labelled.items() if place in held_out]
        return TrainingData(
            target=self._settings.target,
            train=[row for place, row in self._labelled.items() if place not in held_out],
            validation=validation,
            seed=self._settings.seed,
            unlabelled=apart_from(validation, self._pool),
        )
