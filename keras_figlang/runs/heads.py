"""A run's predictors, one for each head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target, output_spans
from keras_figlang.runs.predictor import Predictor


def nested(by_head: Mapping[str, Any]) -> Any:
    """Results nest by label column. The one head of most runs is named "", and is not nested."""
    return by_head[""] if "" in by_head else dict(by_head)


@dataclass(frozen=True, eq=False)
class Heads:
    predictors: Mapping[str, Predictor]

    @cached_property
    def targets(self) -> dict[str, Target]:
        return {name: predictor.target for name, predictor in self.predictors.items()}

    @property
    def labels(self) -> Any:
        return nested({name: getattr(each, "names", ()) for name, each in self.targets.items()})

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        """All the heads' outputs, side by side."""
        return np.hstack([predictor.predict(examples) for predictor in self.predictors.values()])

    def split(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        spans = zip(self.targets, output_spans(self.targets.values()), strict=True)
        return {name: outputs[:, span] for name, span in spans}

    def error(self, text: str) -> str | None:
        """Why no head would read anything of a post."""
        for predictor in self.predictors.values():
            if not (error := predictor.error(text)):
                return None
        return error

    def describe(self, outputs: np.ndarray) -> list[dict[str, Any]]:
        """Each row as `figlang predict` prints it."""
        columns = [
            map(predictor.target.describe, own, predictor.decide(own))
            for predictor, own in zip(
                self.predictors.values(), self.split(outputs).values(), strict=True
            )
        ]
        return [
            nested(dict(zip(self.targets, row, strict=True))) for row in zip(*columns, strict=True)
        ]

    def unscored(self, error: str) -> dict[str, Any]:
        blanks = {
            name: dict.fromkeys(target.describe(*np.ones((2, target.outputs))))
            for name, target in self.targets.items()
        }
        return nested(blanks) | {"error": error}
