"""Decisions on some labelled rows, with their scores."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import Scores
from keras_figlang.data.tasks.task import Task


@dataclass(frozen=True)
class Evaluation:
    task: Task
    split: str | None
    source: str
    rows: list[Example]
    decided: np.ndarray
    scores: Scores
    paper: dict[str, Any] | None
    note: str | None

    def as_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        context = {
            "task": self.task.name,
            "split": self.split,
            "rows": len(self.rows),
            "metric": self.task.target.metric,
            "labels": self.scores.by_label and list(self.scores.by_label),
        }
        return context | asdict(self.scores) | {"paper": self.paper, "note": self.note}
