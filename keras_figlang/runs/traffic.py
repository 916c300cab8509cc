"""Thresholds for traffic in which the labels are more or less common than in training."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from keras_figlang.data.metrics import by_label, measure
from keras_figlang.data.targets import Classes, LabelSet
from keras_figlang.runs.calibration import Calibration, label_shares

_CANDIDATES = 200


@dataclass(frozen=True)
class Traffic:
    """The held-out rows, weighted to stand in for that traffic. All arrays are [rows, outputs]."""

    target: Classes | LabelSet
    # What the run would output there.
    outputs: np.ndarray
    # Each label's probability. The few gold labels past a high threshold would be mostly noise.
    truth: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        target: Classes | LabelSet,
        held_out: Mapping[str, np.ndarray],
        calibration: Calibration,
        shares: Mapping[int, float],
    ) -> "Traffic":
        raw, gold = held_out["outputs"], held_out["gold"]
        smooth = Calibration.fit(target, raw, gold, label_shares(gold), thresholded=True)
        here, moved = smooth.apply(target, raw), calibration.at_shares(target, shares)
        before, after = here.mean(axis=0), np.array(moved.shares)
        having = here * after / before
        if isinstance(target, Classes):
            weights = np.broadcast_to(having.sum(axis=1, keepdims=True), having.shape)
        else:
            weights = having + (1 - here) * (1 - after) / (1 - before)
        return cls(target, moved.apply(target, raw), having / weights, weights)

    def best_thresholds(self, start: np.ndarray, labels: Mapping[int, float]) -> np.ndarray:
        """Each of the labels' thresholds in turn, the rarest last, by the target's metric."""
        thresholds = start.astype(np.float64)
        for label in sorted(labels, key=labels.__getitem__, reverse=True):
            candidates = np.tile(thresholds, (_CANDIDATES, 1))
            candidates[:, label] = self._levels(thresholds, label)
            thresholds = max(candidates, key=self._score)
        return thresholds

    def by_label(self, thresholds: np.ndarray) -> dict[str, dict[str, float]]:
        decided = self.target.decide(self.outputs, thresholds)
        return by_label(self.target, self.truth, decided, self.weights)

    def _levels(self, thresholds: np.ndarray, label: int) -> np.ndarray:
        """Each gives the label to some row. They lie closest among the surest rows."""
        turning = self.outputs[:, label]
        if isinstance(self.target, Classes):
            turning = turning / np.delete(self.outputs / thresholds, label, axis=1).max(axis=1)
        flagged = np.geomspace(1 / len(turning), 1, _CANDIDATES)
        return np.quantile(turning, 1 - flagged) * (1 - 1e-6)

    def _score(self, thresholds: np.ndarray) -> float:
        decided = self.target.decide(self.outputs, thresholds)
        return measure(self.target, self.truth, decided, self.weights)
