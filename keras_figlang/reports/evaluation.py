"""Decisions on some labelled rows, with their scores."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import Scores, measure, score
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.task import Task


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
        return context | asdict(self.scores) | self.counts | rest
