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
from keras_figlang.runs.arrays import cached_outputs
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)


class Strategy(Recipe, frozen=True):
    """A recipe that is made of other recipes, each in a field that is declared as a `Part`.

    Args:
        kind: Its name in recipe files and runs. A subclass gives it a default.

    Example:
        class Vote(Strategy, frozen=True):
            kind: Literal["vote"] = "vote"
            members: list[Part]
    """

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        if execution.from_chief(np.array([stage.finished], np.float32)).all():
            return
        manifest = self.fit_parts(data, stage, execution)
        if execution.is_chief:
            stage.finish({"strategy": self.kind} | manifest)

    @abstractmethod
    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        """Fit the parts, and return what the stage's manifest records."""


class Wrapper(Strategy, frozen=True):
    """A strategy around one recipe. docs/extending.md has a whole one.

    Args:
        recipe: The recipe that it wraps.

    Example:
        class Seeds(Wrapper, frozen=True):
            kind: Literal["seeds"] = "seeds"
    """

    recipe: Part = Field(kw_only=False)


def plan_part(
    name: str, recipe: Recipe, data: TrainingData, execution: Execution
) -> list[PlannedStage]:
    """The plan of one part of a strategy.

    Args:
        name: That of the part's stage.
        recipe, data, execution: As `fit_part` will get them.

    Returns:
        The part's lines of the plan.

    Example:
        plan_part("first", self.recipe, data, execution)
    """
    return [stage.under(name) for stage in recipe.plan(data, execution)]


def fit_part(recipe: Recipe, data: TrainingData, stage: Stage, execution: Execution) -> None:
    """Fit one part of a strategy, or go on from where it stopped.

    Args:
        recipe: The part.
        data: Its rows and seed.
        stage: A child of the strategy's stage.
        execution: As the strategy got it.

    Returns:
        Nothing.

    Example:
        fit_part(self.recipe, data, stage.child("first"), execution)
    """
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
        outputs = cached_outputs(
            stage.folder / "outputs.npz",
            lambda: recipe.outputs(rows, data.target, stage, execution),
        )
    return execution.from_chief(outputs.astype(np.float32))
