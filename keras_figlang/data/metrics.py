"""Scores of decisions against gold labels, both shaped [rows, outputs]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_figlang.data.targets import (
    Classes,
    LabelSet,
    Score,
    Target,
    has_two_classes,
    positive_output,
)

BOOTSTRAP_SAMPLES = 2000
NAMES = {
    "macro_precision": "macro precision",
    "macro_recall": "macro recall",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "f1": "F1",
    "accuracy": "accuracy",
    "rmse": "RMSE",
    "mae": "MAE",
    "loss": "loss",
}
FEW_ROWS = 200
_ERRORS = ("rmse", "mae", "loss")


@dataclass(frozen=True)
class Scores:
    """Metrics as fractions, with their 95% bootstrap intervals."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    constant_baseline: dict[str, float]
    by_label: dict[str, dict[str, float]] | None
    # Counts by gold class, then predicted class.
    confusion: list[list[int]] | None


def measure(
    target: Target, gold: np.ndarray, decided: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The metric that the target's models are chosen by. `weights` are shaped like `gold`."""
    return _metrics(target, _totals(target, gold, decided, weights))[target.metric]


def by_label(
    target: Classes | LabelSet,
    gold: np.ndarray,
    decided: np.ndarray,
    weights: np.ndarray | None = None,
) -> dict[str, dict[str, float]]:
    """For each label: its gold rows, precision, recall and F1."""
    totals = _totals(target, gold, decided, weights)
    columns = {"rows": totals[1].astype(int)} | _ratios(totals)
    return {
        name: {column: values[index].item() for column, values in columns.items()}
        for index, name in enumerate(target.names)
    }


def headline_metrics(target: Target, scores: Scores) -> list[str]:
    shown = [name for name in scores.metrics if name.startswith("macro_") or name == target.metric]
    return list(dict.fromkeys(shown + ["micro_f1"] * isinstance(target, LabelSet)))


def higher_is_better(metric: str, value: float) -> float:
    """The value, turned so that more is better."""
    return -value if metric in _ERRORS else value


def tolerance(metric: str, value: float, rows: int) -> float:
    """How far a choice must beat the default on `rows` held-out rows: about one standard error.

    On few rows, the best of many choices is mostly the luckiest. From `FEW_ROWS` on, it is taken.
    """
    return 0.0 if rows >= FEW_ROWS else 0.5 / rows**0.5 * (value if metric in _ERRORS else 1)


def format_metric(metric: str, value: float) -> str:
    return f"{value:.4f}" if metric in _ERRORS else f"{100 * value:.2f}"


def score(
    target: Target, gold: np.ndarray, decided: np.ndarray, *, constant: float | None = None
) -> Scores:
    """`constant` is the baseline's answer for a score; by default, the mean of `gold`."""
    baseline = _totals(target, gold, _constant_decisions(target, gold, constant))
    samples = bootstrap(target, gold, [decided])
    return Scores(
        metrics=_metrics(target, _totals(target, gold, decided)),
        intervals={name: interval(each) for name, each in samples.items()},
        constant_baseline=_metrics(target, baseline),
        by_label=None if isinstance(target, Score) else by_label(target, gold, decided),
        confusion=(gold.T @ decided).astype(int).tolist() if isinstance(target, Classes) else None,
    )


def mean_score(
    target: Target, metric: str, gold: np.ndarray, models: Sequence[np.ndarray]
) -> float:
    """The mean over several models' decisions."""
    totals = (_totals(target, gold, decided) for decided in models)
    return float(np.mean([_metrics(target, each)[metric] for each in totals]))


def bootstrap(
    target: Target, gold: np.ndarray, models: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each metric's samples [models, samples]. A sample has the same rows for every model."""
    # Drawing rows with replacement is drawing the distinct rows' counts from a multinomial.
    distinct, counts = np.unique(-np.hstack([gold, *models]), axis=0, return_counts=True)
    distinct_gold, *decisions = np.hsplit(-distinct, 1 + len(models))
    tallies = np.stack([_tallies(target, distinct_gold, each) for each in decisions], axis=1)
    random = np.random.default_rng(0)
    draws = (random.multinomial(len(gold), counts / len(gold)) for _ in range(BOOTSTRAP_SAMPLES))
    samples = [
        [_metrics(target, each) for each in np.tensordot(draw, tallies, 1)] for draw in draws
    ]
    return {
        name: np.transpose([[each[name] for each in sample] for sample in samples])
        for name in samples[0][0]
    }


def interval(samples: np.ndarray) -> tuple[float, float]:
    """Of the models' mean score, from one metric's `bootstrap`."""
    low, high = np.percentile(samples.mean(axis=0), [2.5, 97.5]).tolist()
    return low, high


def p_value(gains: np.ndarray) -> float:
    """Two-sided, from the bootstrap samples of a paired difference."""
    rarer_side = min(np.sum(gains <= 0), np.sum(gains >= 0))
    return min(1.0, 2 * float(rarer_side + 1) / (len(gains) + 1))


def _tallies(target: Target, gold: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """What each row adds to the sums that the metrics need: [rows, sums, outputs]."""
    gold = gold.astype(np.float64)
    if isinstance(target, Score):
        return np.stack([(gold - decided) ** 2, np.ones_like(gold), abs(gold - decided)], axis=1)
    return np.stack([gold * decided, gold, decided], axis=1)


def _totals(
    target: Target, gold: np.ndarray, decided: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    tallies = _tallies(target, gold, decided)
    return (tallies if weights is None else tallies * weights[:, None]).sum(axis=0)


def _metrics(target: Target, totals: np.ndarray) -> dict[str, float]:
    if isinstance(target, Score):
        squared, rows, absolute = totals[:, 0].tolist()
        rmse = {"rmse": float(np.sqrt(np.divide(squared, rows)))}
        return rmse | ({"mae": absolute / rows} if target.metric == "mae" else {})
    ratios = _ratios(totals)
    # As in scikit-learn, a label that is neither gold nor predicted does not count.
    present = max(1, np.count_nonzero(totals.sum(axis=0)))
    metrics = {f"macro_{name}": values.sum() / present for name, values in ratios.items()}
    metrics["micro_f1"] = _ratios(totals.sum(axis=1))["f1"]
    if target.metric == "accuracy":
        metrics["accuracy"] = totals[0].sum() / max(totals[1].sum(), 1)
    if has_two_classes(target):
        metrics["f1"] = ratios["f1"][positive_output(target)]
    return {name: float(value) for name, value in metrics.items()}


def _ratios(totals: np.ndarray) -> dict[str, np.ndarray]:
    correct, gold, decided = totals
    return {
        "precision": correct / np.maximum(decided, 1),
        "recall": correct / np.maximum(gold, 1),
        "f1": 2 * correct / np.maximum(gold + decided, 1),
    }


def _constant_decisions(target: Target, gold: np.ndarray, constant: float | None) -> np.ndarray:
    """The same answer for every row: the one that does best on the target's metric."""
    if isinstance(target, Score):
        centre = np.median(gold) if target.metric == "mae" else gold.mean()
        return np.full_like(gold, centre if constant is None else constant)
    if isinstance(target, LabelSet) and target.metric == "micro_f1":
        # The commonest labels, as many of them as does best.
        counts = gold.sum(axis=0)
        answers = (np.tile(counts >= least, (len(gold), 1)) for least in np.unique(counts))
        return max(answers, key=lambda decided: measure(target, gold, decided))
    if isinstance(target, LabelSet):
        return np.ones_like(gold)
    best = target.positive if target.metric == "f1" else gold.sum(axis=0).argmax()
    return np.tile(np.arange(target.outputs) == best, (len(gold), 1))
