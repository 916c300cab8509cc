"""Decisions on some labelled rows, with their scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.files.records import is_blank
from keras_figlang.data.metrics import Scores, measure, score
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError

MAX_SLICES = 100
_EMPTY = "(empty)"


def slices_of(rows: Sequence[Example], column: str) -> dict[str, list[int]]:
    """Row numbers by their one kept cell, whatever its letter case. The largest slice is first."""
    groups = defaultdict(list)
    names: dict[str, str] = {}
    for number, row in enumerate(rows):
        (cell,) = (row.kept or {column: None}).values()
        cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        name = _EMPTY if is_blank(cell) else str(cell).strip()
        groups[names.setdefault(name.casefold(), name)].append(number)
    if list(groups) == [_EMPTY]:
        raise InputError(f"None of these rows has anything in {column!r}.")
    if len(groups) > MAX_SLICES:
        raise InputError(
            f"{column!r} has {len(groups):,} values, and --by takes at most {MAX_SLICES}."
        )
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


@dataclass(frozen=True)
class Evaluation:
    task: Task
    rows: list[Example]
    decided: np.ndarray
    split: str | None = None
    source: str = ""
    paper: dict[str, Any] | None = None
    note: str | None = None
    # How many labelled rows were trained on, were validation rows, or had nothing to read.
    counts: dict[str, int] = field(default_factory=dict)
    # The run's outputs for the rows.
    outputs: np.ndarray | None = None
    # The column to slice by, which the rows have kept.
    by: str | None = None

    @cached_property
    def slices(self) -> dict[str, "Evaluation"]:
        return {
            name: Evaluation(self.task, [self.rows[n] for n in numbers], self.decided[numbers])
            for name, numbers in (slices_of(self.rows, self.by) if self.by else {}).items()
        }

    @cached_property
    def gold(self) -> np.ndarray:
        return self.task.target.encode(self.rows)

    @cached_property
    def scores(self) -> Scores:
        return score(self.task.target, self.gold, self.decided, constant=self.task.constant)

    @property
    def chance(self) -> float:
        """The metric of guessing at the labels' shares or, for a score, of a constant."""
        target = self.task.target
        if isinstance(target, Score):
            return self.scores.constant_baseline[target.metric]
        return measure(target, self.gold, np.tile(self.gold.mean(axis=0), (len(self.gold), 1)))

    def as_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        context = {
            "task": self.task.name,
            "split": self.split,
            "rows": len(self.rows),
            "metric": self.task.target.metric,
            "labels": self.scores.by_label and list(self.scores.by_label),
        }
        rest = {"chance": self.chance, "paper": self.paper, "note": self.note}
        if self.by:
            rest["slices"] = {
                name: {"rows": len(part.rows)} | asdict(part.scores)
                for name, part in self.slices.items()
            }
        return context | asdict(self.scores) | self.counts | rest
