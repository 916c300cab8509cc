"""The report's line charts, as points that its template draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_figlang.data.metrics import NAMES
from keras_figlang.data.targets import Classes, LabelSet, positive_output
from keras_figlang.runs.run import Run

_MOST_LINES = 8
_MOST_POINTS = 200
_BINS = 10


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    dots: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x_name: str
    y_name: str
    lines: list[Line]
    x_ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)
    y_ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)
    diagonal: bool = False
    remark: str = ""


def learning_curves(run: Run) -> list[Chart]:
    """The loss and the validation score of each network that the run trained."""
    losses, scores, metric = [], [], "loss"
    for stage in run.stages:
        training = stage.manifest().get("training", {})
        if not (history := training.get("history")):
            continue
        name, metric = "/".join(stage.path), training["metric"]
        epochs, *columns = (
            [epoch[key] for epoch in history]
            for key in ("epoch", "train_loss", "validation_loss", "validation_score")
        )
        # Epoch 0, the model that training started from, has no training loss.
        first = int(epochs[0] == 0)
        losses.append(Line(f"training {name}", epochs[first:], columns[0][first:]))
        losses.append(Line(f"validation {name}", epochs, columns[1]))
        scores.append(Line(f"validation {name}", epochs, columns[2]))
    if not scores:
        return []
    first = min(int(line.x[0]) for line in scores)
    last = max(2, *(int(line.x[-1]) for line in scores))
    epoch_ticks = [*range(first, last, max(1, last // 6)), last]
    return [
        Chart(title, "epoch", y_name, lines, epoch_ticks, _ticks([line.y for line in lines]))
        for title, y_name, lines in (
            ("Learning curve: loss", "loss", losses[:_MOST_LINES]),
            ("Learning curve: score", NAMES[metric], scores[: _MOST_LINES // 2]),
        )
    ]


def precision_recall(target: Classes | LabelSet, gold: np.ndarray, outputs: np.ndarray) -> Chart:
    from sklearn.metrics import average_precision_score, precision_recall_curve  # Slow to import.

    commonest = np.argsort(-gold.sum(axis=0), kind="stable")[:_MOST_LINES].tolist()
    lines = []
    for index in commonest if (positive := positive_output(target)) is None else [positive]:
        column = gold[:, index], outputs[:, index]
        if not column[0].any():
            continue
        precision, recall, levels = precision_recall_curve(*column)
        average = average_precision_score(*column)
        kept = np.unique(np.linspace(0, len(levels) - 1, _MOST_POINTS).round().astype(int))
        name = f"{target.names[index]} (average precision {average:.2f})"
        lines.append(Line(name, recall[kept].tolist(), precision[kept].tolist(), dots=False))
    remark = f"The {_MOST_LINES} commonest labels." * (target.outputs > _MOST_LINES)
    return Chart("Precision and recall", "recall", "precision", lines, remark=remark)


def calibration(target: Classes | LabelSet, gold: np.ndarray, outputs: np.ndarray) -> Chart:
    positive = positive_output(target)
    labels = slice(None) if positive is None else slice(positive, positive + 1)
    said, found, shares = _binned(outputs[:, labels].ravel(), gold[:, labels].ravel(), 0, 1)
    name = "all labels" if positive is None else target.names[positive]
    return Chart(
        "Calibration",
        "predicted probability",
        "share of rows with the label",
        [Line(name, said.tolist(), found.tolist())],
        diagonal=True,
        remark=f"The probabilities are off by {np.abs(said - found) @ shares:.3f} on average.",
    )


def score_calibration(gold: np.ndarray, decided: np.ndarray) -> Chart:
    ticks = _ticks([gold[:, 0].tolist(), decided[:, 0].tolist()])
    said, found, _ = _binned(decided[:, 0], gold[:, 0], ticks[0], ticks[-1])
    line = Line("rows, in ten bins", said.tolist(), found.tolist())
    return Chart("Calibration", "predicted score", "mean gold score", [line], ticks, ticks, True)


def _binned(
    said: np.ndarray, gold: np.ndarray, low: float, high: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each bin that has rows: the mean prediction, the mean gold value, and its share."""
    bins = ((said - low) / (high - low) * _BINS).astype(int).clip(0, _BINS - 1)
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    return np.bincount(bins, said) / counts, np.bincount(bins, gold) / counts, counts / len(said)


def _ticks(series: Sequence[Sequence[float]]) -> list[float]:
    """Round numbers that span the values."""
    low, high = min(map(min, series)), max(map(max, series))
    rough = max(high - low, 0.01) / 4
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    first = np.floor(low / step)
    return (np.arange(first, max(first + 1, np.ceil(high / step)) + 1) * step).tolist()
