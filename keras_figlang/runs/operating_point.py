"""A threshold that gives a wanted precision or recall, on new rows too."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from keras_figlang.data.targets import Classes, LabelSet

Goal = Literal["precision", "recall"]
# Each end of a 95% interval.
_TAIL = 0.025
_MARGIN = 1e-6


class Estimate(BaseModel, frozen=True):
    value: float
    low: float
    high: float


class Expected(BaseModel, frozen=True):
    """Of the label that was tuned."""

    label: str
    threshold: float
    rows: int
    # The label's share that the figures assume, unless it is that of those rows.
    prevalence: float | None
    precision: Estimate
    recall: Estimate
    flagged_share: float


class OperatingPoint(Expected, frozen=True):
    """What `figlang tune` stores."""

    thresholds: tuple[float, ...]
    # By output: the shares of the traffic that the probabilities and thresholds are for.
    shares: dict[int, float]


def levels(
    target: Classes | LabelSet, outputs: np.ndarray, thresholds: np.ndarray, label: int
) -> np.ndarray:
    """Each row gets `label` at any threshold below its level.

    That is its probability or, of three or more classes, its share against the strongest rival.
    """
    own = outputs[:, label].astype(np.float64)
    if isinstance(target, LabelSet):
        return own
    rivals = np.delete(outputs / _relative(thresholds, label), label, axis=1)
    return own / (own + rivals.max(axis=1))


def with_threshold(
    target: Classes | LabelSet, thresholds: np.ndarray, label: int, level: float
) -> np.ndarray:
    """The choice among the other labels stays as it is."""
    changed = thresholds.astype(np.float64)
    if isinstance(target, Classes):
        changed = _relative(changed, label) * (1 - level)
    changed[label] = level
    return changed


def _relative(thresholds: np.ndarray, label: int) -> np.ndarray:
    return thresholds / np.delete(thresholds, label).mean()


@dataclass(frozen=True)
class Curve:
    """Precision and recall at each of some thresholds, with Clopper-Pearson intervals."""

    thresholds: np.ndarray
    # Each is [thresholds, 3]: the value, and the interval's ends.
    precision: np.ndarray
    recall: np.ndarray
    flagged_share: np.ndarray

    @classmethod
    def of(
        cls,
        levels: np.ndarray,
        gold: np.ndarray,
        share: float | None,
        threshold: float | None = None,
    ) -> Self:
        """By default at every threshold between two rows, highest first.

        `gold` marks the rows that have the label, and `share` is how many do in the traffic.
        """
        distinct = np.unique(levels)[::-1]
        between = (distinct[:-1] + distinct[1:]) / 2
        thresholds = (
            between.clip(_MARGIN, 1 - _MARGIN) if threshold is None else np.array([threshold])
        )
        right, wrong = (
            side.sum() - np.searchsorted(np.sort(levels[side]), thresholds, "right")
            for side in (gold, ~gold)
        )
        share = gold.mean() if share is None else share
        # In the traffic, a right row counts this many times as much as a wrong one.
        weight = share / (1 - share) * (~gold).sum() / gold.sum()
        here = _proportion(right, right + wrong)
        precision = weight * here / (weight * here + 1 - here)
        flagged = share * right / gold.sum() + (1 - share) * wrong / (~gold).sum()
        return cls(thresholds, precision, _proportion(right, gold.sum()), flagged)

    def meeting(self, goal: Goal, wanted: float) -> int | None:
        """Of the thresholds whose whole interval meets the goal, the best for the other measure."""
        (found,) = np.nonzero(getattr(self, goal)[:, 1] >= wanted)
        if not len(found):
            return None
        other = self.recall if goal == "precision" else self.precision
        return int(found[other[found, 0].argmax()])

    def estimate(self, goal: Goal, number: int) -> Estimate:
        value, low, high = getattr(self, goal)[number].tolist()
        return Estimate(value=value, low=low, high=high)


def _proportion(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    from scipy.special import betaincinv  # Slow to import.

    misses = trials - hits
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, _TAIL), 0)
    high = np.where(misses > 0, betaincinv(hits + 1, np.maximum(misses, 1), 1 - _TAIL), 1)
    return np.column_stack([hits / np.maximum(trials, 1), low, high])
