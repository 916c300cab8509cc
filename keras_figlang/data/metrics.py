"""Classification scores, all computed from the confusion matrix."""

from dataclasses import dataclass

import numpy as np

BOOTSTRAP_SAMPLES = 2000


@dataclass(frozen=True)
class Scores:
    """Metrics as fractions, with their 95% bootstrap intervals."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    confusion: list[list[int]]
    constant_baseline: dict[str, float]


def confusion_matrix(gold: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts shaped [gold class, predicted class]."""
    return np.bincount(gold * classes + predicted, minlength=classes**2).reshape(classes, classes)


def macro_f1(gold: np.ndarray, predicted: np.ndarray, classes: int) -> float:
    return float(_metrics(confusion_matrix(gold, predicted, classes))["macro_f1"])


def score(gold: np.ndarray, predicted: np.ndarray, classes: int) -> Scores:
    confusion = confusion_matrix(gold, predicted, classes)
    # Drawing rows with replacement is drawing the matrix's cells from a multinomial.
    resampled = np.random.default_rng(0).multinomial(
        len(gold), confusion.ravel() / len(gold), BOOTSTRAP_SAMPLES
    )
    commonest = np.full_like(gold, np.bincount(gold).argmax())
    return Scores(
        metrics={name: float(value) for name, value in _metrics(confusion).items()},
        intervals={
            name: (float(np.percentile(values, 2.5)), float(np.percentile(values, 97.5)))
            for name, values in _metrics(resampled.reshape(-1, classes, classes)).items()
        },
        confusion=confusion.tolist(),
        constant_baseline={"macro_f1": macro_f1(gold, commonest, classes)},
    )


def _metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """From matrices [..., gold, predicted]. As in scikit-learn, absent classes don't count."""
    correct = np.diagonal(confusion, axis1=-2, axis2=-1)
    gold, predicted = confusion.sum(axis=-1), confusion.sum(axis=-2)
    present = np.count_nonzero(gold + predicted, axis=-1)
    f1 = 2 * correct / np.maximum(gold + predicted, 1)
    metrics = {
        "macro_precision": (correct / np.maximum(predicted, 1)).sum(axis=-1) / present,
        "macro_recall": (correct / np.maximum(gold, 1)).sum(axis=-1) / present,
        "macro_f1": f1.sum(axis=-1) / present,
        "micro_f1": correct.sum(axis=-1) / gold.sum(axis=-1),
    }
    return metrics | {"f1": f1[..., 1]} if confusion.shape[-1] == 2 else metrics
