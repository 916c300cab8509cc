"""Fusing unlike models."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from keras_figlang.data.targets import Target
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Part, PlannedStage, Recipe, TrainingData, held_out_gold
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Strategy, fit_part, plan_part

log = logging.getLogger(__name__)


class Average(Strategy, frozen=True):
    """Fits each member on the same rows, and takes a mean of their outputs."""

    kind: Literal["average"] = "average"
    members: list[Part] = Field(min_length=2)
    weights: Literal["equal", "held-out"] = "equal"

    @property
    def parts(self) -> Sequence[Recipe]:
        return self.members

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            stage
            for name, member in self._named.items()
            for stage in plan_part(name, member, data, execution)
        ]

    def _fit(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        for name, member in self._named.items():
            fit_part(member, data, stage.child(name), execution)
        shares = np.full(len(self.members), 1 / len(self.members))
        if self.weights == "held-out" and execution.is_chief:
            outputs = self._members_held_out(data, stage, execution)
            shares = best_shares(outputs, held_out_gold(data, outputs[0]))
            log.info(
                "Weights from held-out rows: %s", ", ".join(f"{share:.2f}" for share in shares)
            )
        return {"weights": shares.tolist()}

    def load(self, target: Target, stage: Stage) -> Predictor:
        shares = stage.entry("weights")
        members = [member.load(target, stage.child(name)) for name, member in self._named.items()]
        return Predictor.fuse(members, shares)

    def held_out(self, data: TrainingData, stage: Stage, execution: Execution) -> np.ndarray:
        outputs = self._members_held_out(data, stage, execution)
        return np.average(outputs, axis=0, weights=stage.entry("weights"))

    @property
    def _named(self) -> dict[str, Recipe]:
        return {f"{n}-{member.kind}": member for n, member in enumerate(self.members, start=1)}

    def _members_held_out(
        self, data: TrainingData, stage: Stage, execution: Execution
    ) -> np.ndarray:
        """[members, rows, outputs], for the rows that all of them held out."""
        outputs = [
            member.held_out(data, stage.child(name), execution)
            for name, member in self._named.items()
        ]
        return np.stack([part[-min(map(len, outputs)) :] for part in outputs])


def best_shares(outputs: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """The shares, summing to one, whose mean of the members' outputs has the least squared error.

    That varies far less with the sample of rows than F1 does.
    """
    from scipy.optimize import nnls  # Slow to import.

    errors = (outputs - gold).reshape(len(outputs), -1).T / np.sqrt(gold.size)
    # With a row that asks for a sum of one, the solution is the best such shares, scaled.
    wanted = np.append(np.zeros(len(errors)), 1)
    shares, _ = nnls(np.vstack([errors, np.ones(len(outputs))]), wanted)
    return shares / shares.sum()
