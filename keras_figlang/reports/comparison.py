"""Our scores beside the papers', as Markdown and CSV."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np

from keras_figlang.data.files.delimited import format_rows
from keras_figlang.data.metrics import NAMES, format_metric, resampled
from keras_figlang.data.task import Task


@dataclass(frozen=True)
class Measured:
    """One row's decisions on the test set, and its record, for each seed."""

    gold: np.ndarray
    decided: list[np.ndarray]
    records: list[dict[str, Any]]


@dataclass(frozen=True)
class Line:
    row: str
    metric: str
    paper: float | None
    command: str
    seeds: int = 0
    ours: float | None = None
    low: float | None = None
    high: float | None = None
    # Against the task's reference row.
    difference: float | None = None
    p_value: float | None = None
    minutes: float | None = None
    hardware: str = ""


def compare(
    name: str, task: Task, paper: float | None, found: Measured | None, reference: Measured | None
) -> Line:
    """With several seeds, the score is their mean, and its interval is over the test rows alone."""
    metric = task.paper_metric
    if found is None:
        return Line(name, metric, paper, f"figlang reproduce {name}")
    ours, samples = resampled(task.target, metric, found.gold, found.decided)
    low, high = np.percentile(samples, [2.5, 97.5]).tolist()
    difference = p_value = None
    if reference and reference is not found:
        theirs, paired = resampled(task.target, metric, reference.gold, reference.decided)
        rarer_side = min(np.sum(samples <= paired), np.sum(samples >= paired))
        difference, p_value = ours - theirs, min(1.0, 2 * (rarer_side + 1) / (len(samples) + 1))
    return Line(
        name,
        metric,
        paper,
        found.records[0]["command"],
        len(found.decided),
        ours,
        low,
        high,
        difference,
        p_value,
        float(np.mean([record["training_seconds"] for record in found.records])) / 60,
        " / ".join(sorted({record["hardware"] for record in found.records})),
    )


def as_csv(lines: Sequence[Line]) -> str:
    def rounded(value: Any) -> Any:
        return round(float(value), 5) if isinstance(value, float) else value

    header = [field.name for field in fields(Line)]
    return format_rows([header, *(list(map(rounded, astuple(line))) for line in lines)])


def as_markdown(lines: Sequence[Line]) -> str:
    header = ["Row", "Metric", "Paper", "Ours (95% interval)", "Against the reference"]
    header += ["Seeds", "Minutes", "Hardware", "Command"]
    rows = [header, ["---"] * len(header), *map(_cells, lines)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def _cells(line: Line) -> list[str]:
    def shown(value: float | None) -> str:
        return "" if value is None else format_metric(line.metric, value)

    start = [line.row, NAMES[line.metric], shown(line.paper)]
    if line.ours is None:
        return [*start, "not run", "", "", "", "", f"`{line.command}`"]
    paired = ""
    if line.difference is not None:
        paired = f"{'+' * (line.difference >= 0)}{shown(line.difference)}, p = {line.p_value:.3f}"
    ours = f"{shown(line.ours)} ({shown(line.low)} to {shown(line.high)})"
    cost = [str(line.seeds), f"{line.minutes:.1f}", line.hardware]
    return [*start, ours, paired, *cost, f"`{line.command}`"]
