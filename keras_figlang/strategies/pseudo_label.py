"""Pseudo-labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, LabelSet, Score, Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, PlannedStage, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.k_fold import refuse_folds_inside
from keras_figlang.strategies.strategy import Wrapper, fit_part, plan_part, shared_outputs

log = logging.getLogger(__name__)

# For the estimate alone. In the paper, 44% of the pool qualified for one task and 17% for another.
_EXPECTED_SHARE = 0.3


class PseudoLabel(Wrapper, frozen=True):
    """Fits `recipe`, labels the unlabelled rows that it is sure of, and fits afresh with them.

    Args:
        recipe: What labels the rows, and is then trained again.
        threshold: The probability that a pseudo-label must pass.

    Example:
        >>> from keras_figlang import FineTune
        >>> recipe = PseudoLabel(FineTune(), threshold=0.9)
    """

    kind: Literal["pseudo-label"] = "pseudo-label"
    threshold: float = Field(default=0.8, gt=0, lt=1)

    @property
    def reads_unlabelled(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        _labelled_target(task.target)
        if not (task.has_unlabelled or task.has_context):
            raise InputError(
                f"Pseudo-labels need unlabelled text, and {task.name} has none. "
                "Give some with --unlabelled FILE."
            )
        refuse_folds_inside(self.recipe, "pseudo-label recipe")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        pool = _pool(data)
        stand_ins = {
            row: replace(row, label=data.train[0].label)
            for row in pool[: int(len(pool) * _EXPECTED_SHARE)]
        }
        return [
            *plan_part("labeller", self.recipe, data, execution),
            *plan_part("final", self.recipe, _with(stand_ins, data), execution),
        ]

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        target, pool, labeller = _labelled_target(data.target), _pool(data), stage.child("labeller")
        fit_part(self.recipe, data, labeller, execution)
        outputs = shared_outputs(self.recipe, pool, data, labeller, execution)
        decided = (outputs > self.threshold) * target.decide(outputs, self.threshold)
        labelled = {
            pool[row]: replace(pool[row], label=target.label(decided[row]))
            for row in np.flatnonzero(decided.any(axis=1)).tolist()
        }
        log.info("%d of %d unlabelled rows get a pseudo-label.", len(labelled), len(pool))
        # With none, a second fit would only repeat the first.
        if labelled:
            labeller.discard_weights()
            fit_part(self.recipe, _with(labelled, data), stage.child("final"), execution)
        counts = target.encode(list(labelled.values())).sum(axis=0).astype(int).tolist()
        return {
            "pool": len(pool),
            "pseudo_labelled": len(labelled),
            "by_label": dict(zip(target.names, counts, strict=True)),
        }

    def load(self, target: Target, stage: Stage) -> Predictor:
        return self.recipe.load(target, _kept(stage))

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        return self.recipe.held_out(data, _kept(stage), execution, hidden)


def _kept(stage: Stage) -> Stage:
    return stage.child("final" if stage.entry("pseudo_labelled") else "labeller")


def _labelled_target(target: Target) -> Classes | LabelSet:
    if isinstance(target, Score):
        raise InputError("Pseudo-labels need probabilities, and this task predicts a score.")
    return target


def _pool(data: TrainingData) -> Sequence[Example]:
    """The unlabelled rows or, without any, the turns that the training rows reply to."""
    if data.unlabelled:
        return data.unlabelled
    labelled = {row.response for row in data.train}
    parents = {
        row.context[-1]: Example(f"parent of {row.id}", row.context[-1], row.context[:-1])
        for row in data.train
        if row.context and row.context[-1] not in labelled
    }
    return data.poolable(list(parents.values()))


def _with(labelled: dict[Example, Example], data: TrainingData) -> TrainingData:
    return replace(
        data,
        train=[*data.train, *labelled.values()],
        unlabelled=[row for row in data.unlabelled if row not in labelled],
    )
