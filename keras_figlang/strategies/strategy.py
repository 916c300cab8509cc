"""What the strategies have in common.

In a cluster only the chief can read a stage. So it alone predicts, and passes on to the other
workers what their training needs.
"""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from keras_figlang.data.examples import Example
from keras_figlang.runs.arrays import remembered
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)


class Strategy(Recipe, frozen=True):
    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        if execution.from_chief(np.array([stage.finished], np.float32)).all():
            return
        manifest = self._fit(data, stage, execution)
        if execution.is_chief:
            stage.finish({"strategy": self.kind} | manifest)

    @abstractmethod
    def _fit(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        """Fit the parts, and return what the stage's manifest records."""


class Wrapper(Strategy, frozen=True):
    """A strategy around one recipe."""

    recipe: Part = Field(kw_only=False)


def plan_part(
    name: str, recipe: Recipe, data: TrainingData, execution: Execution
) -> list[PlannedStage]:
    return [stage.under(name) for stage in recipe.plan(data, execution)]


def fit_part(recipe: Recipe, data: TrainingData, stage: Stage, execution: Execution) -> None:
    if stage.finished or not isinstance(recipe, Strategy):
        log.info("Stage %s%s", "/".join(stage.path), ": finished before" * stage.finished)
    recipe.fit(data, stage, execution)


def mean_held_out(members: Sequence[HeldOut], weights: Sequence[float] | None = None) -> HeldOut:
    return HeldOut(
        *(np.average(each, axis=0, weights=weights) for each in zip(*members, strict=True))
    )


def shared_outputs(
    recipe: Recipe, rows: Sequence[Example], data: TrainingData, stage: Stage, execution: Execution
) -> np.ndarray:
    """A finished stage's outputs for `rows`, on every worker."""
    outputs = np.zeros((len(rows), data.target.outputs), np.float32)
    if execution.is_chief:
        outputs = remembered(
            stage.folder / "outputs.npz",
            lambda: recipe.outputs(rows, data.target, stage, execution),
        )
    return execution.from_chief(outputs.astype(np.float32))
