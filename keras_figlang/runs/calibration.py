"""Probabilities that match how often a label is right, here or in traffic with other shares."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, PositiveFloat

from keras_figlang.data.targets import Classes, LabelSet

# A probability is kept this far from 0 and 1 before its logarithm is taken.
MARGIN = 1e-7
# Standard deviations of the priors, which keep a fit to few rows near the model's own outputs.
_LOG_SLOPE_SPREAD, _SHIFT_SPREAD = 1.0, 3.0
_BALANCED_RATIO = 1.1


class Calibration(BaseModel, frozen=True):
    """Each logit becomes `slope * logit + shift`."""

    slope: PositiveFloat = 1.0
    shifts: tuple[float, ...]
    # Each label's share of the rows that the probabilities are meant for.
    shares: tuple[float, ...]

    @classmethod
    def identity(cls, shares: np.ndarray) -> Self:
        return cls(shifts=(0.0,) * len(shares), shares=shares.tolist())

    @classmethod
    def fit(
        cls,
        target: Classes | LabelSet,
        outputs: np.ndarray,
        gold: np.ndarray,
        shares: np.ndarray,
        *,
        thresholded: bool = False,
    ) -> Self:
        """Platt scaling on held-out `outputs`.

        Equally common classes without thresholds get a temperature alone, so that their label
        stays the most probable one.
        """
        from scipy.optimize import minimize  # Slow to import.

        balanced = isinstance(target, Classes) and shares.max() <= _BALANCED_RATIO * shares.min()
        shifted = thresholded or not balanced
        logits = _logits(target, outputs)
        centre, base = logits.mean(axis=0) * shifted, _logits(target, shares) * shifted
        # As Platt did, so that rows that are all right do not ask for certainty.
        doubt = 2 / (len(gold) + 2)
        wanted = (1 - doubt) * gold + doubt * shares
        spreads = np.array([_LOG_SLOPE_SPREAD, *[_SHIFT_SPREAD] * target.outputs])

        def cost(settings: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(settings[0]) * (logits - centre)
            found = _probabilities(target, scaled + base + settings[1:] * shifted)
            errors = found - wanted
            gradient = np.array([(errors * scaled).sum(), *errors.sum(axis=0) * shifted])
            prior = np.sum((settings / spreads) ** 2) / 2
            return _log_loss(target, found, wanted) + prior, gradient + settings / spreads**2

        bounds = [(-3, 3), *[(None, None)] * target.outputs]
        log_slope, *moves = minimize(cost, np.zeros(len(spreads)), jac=True, bounds=bounds).x
        slope = float(np.exp(log_slope))
        shifts = base + np.array(moves) - slope * centre
        return cls(slope=slope, shifts=shifts.tolist(), shares=shares.tolist())

    def apply(self, target: Classes | LabelSet, outputs: np.ndarray) -> np.ndarray:
        return _probabilities(target, self.slope * _logits(target, outputs) + self.shifts)

    def at_shares(self, target: Classes | LabelSet, wanted: Mapping[int, float]) -> Self:
        """By Bayes' rule, for other shares of some labels. Other classes divide what is left."""
        before = np.array(self.shares)
        after, named = before.copy(), list(wanted)
        if isinstance(target, Classes) and len(named) < target.outputs:
            after *= (1 - sum(wanted.values())) / (1 - before[named].sum())
        after[named] = list(wanted.values())
        shifts = self.shifts + _logits(target, after) - _logits(target, before)
        return self.model_copy(update={"shifts": tuple(shifts), "shares": tuple(after)})


def label_shares(gold: np.ndarray) -> np.ndarray:
    """Never 0 or 1, so that they have odds."""
    return gold.astype(np.float64).sum(axis=0).clip(0.5, len(gold) - 0.5) / len(gold)


def _logits(target: Classes | LabelSet, probabilities: np.ndarray) -> np.ndarray:
    inside = probabilities.astype(np.float64).clip(MARGIN, 1 - MARGIN)
    return np.log(inside if isinstance(target, Classes) else inside / (1 - inside))


def _probabilities(target: Classes | LabelSet, logits: np.ndarray) -> np.ndarray:
    if isinstance(target, Classes):
        return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
    return np.exp(-np.logaddexp(0, -logits))


def _log_loss(target: Classes | LabelSet, found: np.ndarray, wanted: np.ndarray) -> float:
    loss = wanted * np.log(found + 1e-300)
    if isinstance(target, LabelSet):
        loss += (1 - wanted) * np.log(1 - found + 1e-16)
    return -float(loss.sum())
