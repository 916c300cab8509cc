"""Several label columns in one run."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import head_stage
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Strategy, fit_part, plan_part


class MultiHead(Strategy, frozen=True):
    """A recipe for each label column, on the rows that have a label there."""

    kind: Literal["multi-head"] = "multi-head"
    heads: list[Part] = Field(min_length=2, kw_only=False)

    def check(self, task: Task) -> None:
        if len(task.heads) != len(self.heads):
            raise InputError(f"This recipe is for {len(self.heads)} label columns.")
        for recipe, head in zip(self.heads, task.heads.values(), strict=True):
            recipe.check(head)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            stage
            for name, recipe, own in self._each(data)
            for stage in plan_part(name, recipe, own, execution)
        ]

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        for name, recipe, own in self._each(data):
            fit_part(recipe, own, stage.child(name), execution)
        return {}

    def load(self, target: Target, stage: Stage) -> Predictor:
        raise InputError("This run has several heads. Pick one with --label-column.")

    def _each(self, data: TrainingData) -> Iterator[tuple[str, Recipe, TrainingData]]:
        for number, recipe in enumerate(self.heads):
            yield head_stage(number), recipe, data.for_head(number)
