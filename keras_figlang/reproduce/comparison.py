"""Our scores beside the papers', as Markdown and CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from pydantic import BaseModel

from keras_figlang.data import metrics
from keras_figlang.data.files.delimited import format_rows
from keras_figlang.data.metrics import NAMES, bootstrap, format_metric, interval, mean_score
from keras_figlang.data.tasks.task import Task

_LEGEND = """
A difference is this row's score less the named row's; for RMSE, less is better. Its p-value is from
a paired bootstrap of the test rows. Only the rows with "paper" in their names follow a paper's
recipe. The others are ours, beside its figure for the nearest architecture or for its best system.
Rows with "general" or "small" in their names use outside data. Their minutes include those of the
general model and of any teacher. Those with "zero-labels" are the general model itself, which has
seen none of the task's rows. Those with "xlm-roberta-base" are the humour paper's steps on a part
of that encoder, without folds.
"""


class RowRecord(BaseModel, frozen=True):
    """How one seed of a row was trained."""

    command: str
    training_seconds: int
    hardware: str
    package_version: str
    recipe: dict[str, Any]
    # Of the stored predictions.
    precision: str = "float32"

    def after(self, start: "RowRecord", flag: str) -> "RowRecord":
        """With the command and the time of the run that it was given by `flag`."""
        folder = "start" if flag == "from" else flag
        whole = {
            "command": f"{start.command} --out {folder} && {self.command} --{flag} {folder}",
            "training_seconds": start.training_seconds + self.training_seconds,
        }
        return self.model_copy(update=whole)


@dataclass(frozen=True)
class Measured:
    """One row's decisions on the test set, and its record, for each seed."""

    gold: np.ndarray
    decided: Sequence[np.ndarray]
    records: Sequence[RowRecord]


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
    reference: str = ""
    difference: float | None = None
    p_value: float | None = None
    minutes: float | None = None
    hardware: str = ""
    precision: str = ""


def compare(
    name: str,
    task: Task,
    paper: float | None,
    references: Sequence[str],
    measured: Mapping[str, Measured],
) -> Line:
    """Against the first of the `references` that is measured.

    With several seeds, the score is their mean, and its interval is over the test rows alone.
    """
    metric = task.paper_metric
    if (found := measured.get(name)) is None:
        return Line(name, metric, paper, f"figlang reproduce {name}")
    ours = mean_score(task.target, metric, found.gold, found.decided)
    low, high = interval(bootstrap(task.target, found.gold, found.decided)[metric])
    reference = next((each for each in references if each in measured), "")
    difference = p_value = None
    if reference:
        difference = ours - mean_score(task.target, metric, found.gold, measured[reference].decided)
        p_value = _p_value(task, found, measured[reference])
    return Line(
        name,
        metric,
        paper,
        found.records[0].command,
        len(found.decided),
        ours,
        low,
        high,
        reference,
        difference,
        p_value,
        float(np.mean([record.training_seconds for record in found.records])) / 60,
        " / ".join(sorted({record.hardware for record in found.records})),
        " / ".join(sorted({record.precision for record in found.records})),
    )


def _p_value(task: Task, found: Measured, reference: Measured) -> float:
    samples = bootstrap(task.target, found.gold, [*found.decided, *reference.decided])
    ours, theirs = np.split(samples[task.paper_metric], [len(found.decided)])
    return metrics.p_value(ours.mean(axis=0) - theirs.mean(axis=0))


def as_csv(lines: Sequence[Line]) -> str:
    def rounded(value: Any) -> Any:
        return round(float(value), 5) if isinstance(value, float) else value

    header = [field.name for field in fields(Line)]
    return format_rows([header, *(list(map(rounded, astuple(line))) for line in lines)])


def as_markdown(lines: Sequence[Line]) -> str:
    header = ["Row", "Metric", "Paper", "Ours (95% interval)", "Difference"]
    header += ["Seeds", "Minutes", "Hardware", "Predicted in", "Command"]
    rows = [header, ["---"] * len(header), *map(_cells, lines)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows) + _LEGEND


def _cells(line: Line) -> list[str]:
    def shown(value: float | None) -> str:
        return "" if value is None else format_metric(line.metric, value)

    start = [line.row, NAMES[line.metric], shown(line.paper)]
    if line.ours is None:
        return [*start, "not run", "", "", "", "", "", f"`{line.command}`"]
    paired = ""
    if line.difference is not None and line.p_value is not None:
        # So many samples cannot show less than 0.001.
        chance = "≤ 0.001" if line.p_value <= 0.001 else f"= {line.p_value:.3f}"
        sign = "+" * (line.difference >= 0)
        paired = f"{sign}{shown(line.difference)} from {line.reference}, p {chance}"
    ours = f"{shown(line.ours)} ({shown(line.low)} to {shown(line.high)})"
    cost = [str(line.seeds), f"{line.minutes:.1f}", line.hardware, line.precision]
    return [*start, ours, paired, *cost, f"`{line.command}`"]
