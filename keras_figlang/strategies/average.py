"""Fusing unlike models."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from keras_figlang.data.metrics import FEW_ROWS
from keras_figlang.data.targets import Target
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Strategy, fit_part, mean_held_out, plan_part

log = logging.getLogger(__name__)


class Average(Strategy, frozen=True):
    """Fits each member on the same rows, and takes a mean of their outputs.

    Args:
        members: Two or more recipes.
        weights: "held-out" takes those with the least squared error on held-out rows.

    Example:
        >>> from keras_figlang import FineTune, Linear
        >>> recipe = Average([FineTune(), Linear()], weights="held-out")
    """

    kind: Literal["average"] = "average"
    members: list[Part] = Field(min_length=2, kw_only=False)
    weights: Literal["equal", "held-out"] = "equal"

    @property
    def chooses_on_validation(self) -> bool:
        return self.weights == "held-out" or super().chooses_on_validation

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            stage
            for name, member in self._named.items()
            for stage in plan_part(name, member, data, execution)
        ]

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        for name, member in self._named.items():
            fit_part(member, data, stage.child(name), execution)
        weights = np.full(len(self.members), 1 / len(self.members))
        if self.weights == "held-out" and execution.is_chief:
            weights = _chosen_weights(self._members_held_out(data, stage, execution), data)
            log.info(
                "Weights from held-out rows: %s", ", ".join(f"{share:.2f}" for share in weights)
            )
        return {"weights": weights.tolist()}

    def load(self, target: Target, stage: Stage) -> Predictor:
        weights = stage.entry("weights")
        members = [member.load(target, stage.child(name)) for name, member in self._named.items()]
        return Predictor.fuse(members, weights)

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        members, weights = (
            self._members_held_out(data, stage, execution, hidden),
            stage.entry("weights"),
        )
        if self.weights == "held-out" and hidden is not None:
            weights = _chosen_weights(members, data, hidden)
        return mean_held_out(members, weights)

    @property
    def _named(self) -> dict[str, Recipe]:
        return {f"{n}-{member.kind}": member for n, member in enumerate(self.members, start=1)}

    def _members_held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> list[HeldOut]:
        """For the rows that all of them held out."""
        members = [
            member.held_out(data, stage.child(name), execution, hidden)
            for name, member in self._named.items()
        ]
        rows = min(len(member.outputs) for member in members)
        return [member.last(rows) for member in members]


def _chosen_weights(
    members: Sequence[HeldOut], data: TrainingData, hidden: np.ndarray | None = None
) -> np.ndarray:
    rows = members[0].visible(hidden)
    if not rows.any():
        return np.full(len(members), 1 / len(members))
    outputs = np.stack([member.outputs[rows] for member in members])
    gold = members[0].gold(data)[rows]
    weights = best_weights(outputs, gold)
    return weights if len(gold) >= FEW_ROWS else nearest_to_equal(weights, outputs, gold)


def nearest_to_equal(best: np.ndarray, outputs: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """On the way from equal weights to `best`, the first within a standard error of its loss."""

    def losses(weights: np.ndarray) -> np.ndarray:
        return ((np.tensordot(weights, outputs, 1) - gold) ** 2).mean(axis=1)

    for weights in np.linspace(1 / len(best), best, 10, endpoint=False):
        excess = losses(weights) - losses(best)
        if excess.mean() <= excess.std() / len(gold) ** 0.5:
            return weights
    return best


def best_weights(outputs: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """The weights, summing to one, whose mean of the members' outputs has the least squared error.

    That varies far less with the sample of rows than F1 does.
    """
    from scipy.optimize import nnls  # Slow to import.

    errors = (outputs - gold).reshape(len(outputs), -1).T / np.sqrt(gold.size)
    # With a row that asks for a sum of one, the solution is the best such weights, scaled.
    wanted = np.append(np.zeros(len(errors)), 1)
    weights, _ = nnls(np.vstack([errors, np.ones(len(outputs))]), wanted)
    return weights / weights.sum()
