"""A run's model card, in Markdown."""

import json
import re

from keras_figlang.data.metrics import NAMES, Scores, format_metric, headline_metrics
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.wording import (
    describe_columns,
    describe_labels,
    describe_operating_point,
    printable,
)
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.operating_point import OperatingPoint
from keras_figlang.runs.run import Run

# A label with fewer validation rows than this has a score that says little.
_FEW_ROWS = 20


def model_card(run: Run, data: TrainingData, validation: Evaluation) -> str:
    """It quotes no row of the data."""
    task, scores = validation.task, validation.scores
    recipe = json.dumps(run.whole.settings.recipe, indent=2).splitlines()
    sections = [
        [f"# Model card: {_text(', '.join(filter(None, [task.name, run.record.head])))}"],
        ["## Data", "", *(f"- {line}" for line in _data(run, task, data))],
        ["## Settings", "", *(f"- {line}" for line in _settings(run))],
        ["The recipe, which is also a valid recipe file:", "", *(f"    {line}" for line in recipe)]
        * (run.head_number == 0),
        ["## Scores", "", *_scores(data, validation)],
        ["## Limits", "", *(f"- {line}" for line in _limits(task, data, scores))],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def tuning_section(point: OperatingPoint, column: str | None) -> str:
    title = f"## Operating point{f' of {_text(column)}' if column else ''}"
    lines = map(_text, describe_operating_point(point))
    closing = "It replaces any earlier one for that label. The scores above are from before tuning."
    return "\n".join(
        ["", title, "", *(f"- {' '.join(line.split())}" for line in lines), "", closing, ""]
    )


def _data(run: Run, task: Task, data: TrainingData) -> list[str]:
    labelled = [*data.train, *data.validation]
    own = isinstance(task, OwnTask)
    lines = [
        f"Source: {'the file' if own else 'the built-in task'} {_text(task.name)}, with the digest "
        f"{run.settings.data}. {task.credit or task.caveat or ''}".strip(),
        f"Rows: {len(data.train):,} for training, {len(data.validation):,} for validation, and "
        f"{len(data.unlabelled):,} unlabelled",
        f"Labels: {_text(describe_labels(data.target, labelled))}",
        f"Rows with context: {sum(bool(row.context) for row in labelled) / len(labelled):.0%}",
    ]
    if suggested := sum(row.is_suggested for row in data.train):
        lines.append(f"Training rows that a model suggested for labelling: {suggested:,}")
    if run.settings.columns:
        lines.append(f"Columns: {_text(describe_columns(run.settings.columns))}")
    return lines


def _settings(run: Run) -> list[str]:
    settings, calibration = run.settings, run.calibration()
    lines = [f"keras_figlang {run.record.package_version}, seed {settings.seed}"]
    if calibration and settings.calibrate:
        lines.append(f"Calibrated on held-out rows: logits are scaled by {calibration.slope:.2f}")
    elif not isinstance(settings.target, Score):
        lines.append("The probabilities are not calibrated")
    return lines


def _scores(data: TrainingData, validation: Evaluation) -> list[str]:
    scores, metric = validation.scores, data.target.metric
    lines = [
        "On the validation rows, with any thresholds and fusion weights cross-fitted. Epochs were "
        "chosen on those rows, so new ones may score a little worse. By chance, the "
        f"{NAMES[metric]} is {format_metric(metric, validation.chance)}.",
        "",
        "| Metric | Score | 95% interval | A constant answer |",
        "|---|---|---|---|",
    ]
    for name in headline_metrics(data.target, scores):
        figures = (scores.metrics[name], *scores.intervals[name], scores.constant_baseline[name])
        value, low, high, constant = (format_metric(name, figure) for figure in figures)
        lines.append(f"| {NAMES[name]} | {value} | {low} to {high} | {constant} |")
    return lines


def _limits(task: Task, data: TrainingData, scores: Scores) -> list[str]:
    lines = [
        "It knows the language, topics and period of its training rows. On another kind of post "
        "it may be no better than chance.",
        "It repeats its labellers' judgements and biases. Do not let it decide anything about a "
        "person unreviewed.",
        "A linear, tree or convolution member holds a vocabulary of words from the training rows, "
        "so share it as you would them.",
    ]
    if not isinstance(data.target, Score):
        lines.append(
            "Its probabilities assume the label shares above. For traffic with other shares, use "
            "`--prevalence`."
        )
    if not any(row.context for row in data.train):
        lines.append("It learnt from posts without context.")
    if rare := [name for name, row in (scores.by_label or {}).items() if row["rows"] < _FEW_ROWS]:
        lines.append(
            f"These labels have fewer than {_FEW_ROWS} validation rows, so their scores are "
            f"uncertain: {_text(', '.join(rare))}."
        )
    return lines


def _text(value: str) -> str:
    """Users' words, which Markdown must not take for markup or a link."""
    return re.sub(
        r"[\\`*\[\]<>|&#!~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", printable(value)
    )
