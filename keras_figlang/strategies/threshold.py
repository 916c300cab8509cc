"""Decision thresholds, chosen on held-out predictions."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from keras_figlang.data.metrics import measure, tolerance
from keras_figlang.data.targets import DEFAULT_THRESHOLD, Classes, Score, Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, PlannedStage, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Wrapper, fit_part, plan_part

_PART = "fitted"


class Threshold(Wrapper, frozen=True):
    """Leaves the probabilities as they are, and moves the point at which a label is given.

    Args:
        recipe: The recipe that it wraps.

    Example:
        >>> from keras_figlang import KFold, Linear
        >>> recipe = Threshold(KFold(Linear()))
    """

    kind: Literal["threshold"] = "threshold"

    @property
    def chooses_on_validation(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        if isinstance(task.target, Score):
            raise InputError("A threshold needs probabilities, and this task predicts a score.")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return plan_part(_PART, self.recipe, data, execution)

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        fit_part(self.recipe, data, stage.child(_PART), execution)
        if not execution.is_chief:
            return {}
        held_out = self.recipe.held_out(data, stage.child(_PART), execution)
        thresholds = _best_thresholds(data, held_out.outputs, held_out.gold(data))
        return {"thresholds": thresholds.tolist(), "held_out_rows": len(held_out.outputs)}

    def load(self, target: Target, stage: Stage) -> Predictor:
        thresholds = np.array(stage.entry("thresholds"))
        return replace(self.recipe.load(target, stage.child(_PART)), thresholds=thresholds)

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        inner = self.recipe.held_out(data, stage.child(_PART), execution, hidden)
        if hidden is None:
            return inner._replace(thresholds=np.array(stage.entry("thresholds")))
        rows = inner.visible(hidden)
        thresholds = _best_thresholds(data, inner.outputs[rows], inner.gold(data)[rows])
        return inner._replace(thresholds=thresholds)


def _best_thresholds(data: TrainingData, outputs: np.ndarray, gold: np.ndarray) -> np.ndarray:
    target = data.target
    candidates = _candidates(target, target.encode(data.train).sum(axis=0) + 1)
    if not len(gold):
        return candidates[0]
    scores = [measure(target, gold, target.decide(outputs, each)) for each in candidates]
    good_enough = max(scores) - tolerance(target.metric, max(scores), len(gold))
    return next(
        each for each, score in zip(candidates, scores, strict=True) if score >= good_enough
    )


def _candidates(target: Target, counts: np.ndarray) -> list[np.ndarray]:
    """Thresholds [outputs], from the default outwards, so that a tie moves them least.

    A rare label has too few held-out rows to choose a threshold of its own. So all the labels share
    two numbers at most: a level, and a power of how common each label is.
    """
    levels = sorted(np.arange(2, 49) / 50, key=lambda level: abs(level - DEFAULT_THRESHOLD))
    commonness = counts / counts.max()
    if not isinstance(target, Classes):
        return [level * commonness**power for power in (0, 0.25, 0.5) for level in levels]
    if target.outputs == 2:
        return [np.array([1 - level, level]) for level in levels]
    powers = sorted(np.arange(-2, 5) / 4, key=abs)
    return [DEFAULT_THRESHOLD * commonness**power for power in powers]
