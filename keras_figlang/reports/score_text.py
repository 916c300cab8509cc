"""Scores as `figlang evaluate` prints them."""

from keras_figlang.data.metrics import NAMES, Scores, format_metric, headline_metrics
from keras_figlang.data.targets import Score
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.wording import aligned, printable, shortened


def format_scores(evaluation: Evaluation) -> str:
    scores, target, paper = evaluation.scores, evaluation.task.target, evaluation.paper
    lines = [""]
    for name in headline_metrics(target, scores):
        low, high = (format_metric(name, end) for end in scores.intervals[name])
        heading = NAMES[name][0].upper() + NAMES[name][1:]
        lines.append(_line(heading, name, scores.metrics[name], f"95% interval {low} to {high}"))
    if not isinstance(target, Score):
        remark = f"{NAMES[target.metric]}, guessing at the labels' shares"
        lines.append(_line("Chance", target.metric, evaluation.chance, remark))
    baseline = scores.constant_baseline[target.metric]
    lines.append(_line("Constant baseline", target.metric, baseline, NAMES[target.metric]))
    if paper:
        (name,) = NAMES.keys() & paper
        lines.append(_line("Paper", name, paper[name], f"test {NAMES[name]}, {paper['model']}"))
    labels = list(map(printable, scores.by_label or ()))
    if scores.by_label and (len(labels) > 2 or not scores.confusion):
        rows = [
            [
                printable(name),
                row["rows"],
                *(format_metric("f1", row[part]) for part in ("precision", "recall", "f1")),
            ]
            for name, row in scores.by_label.items()
        ]
        lines += ["", *aligned([["", "Rows", "Precision", "Recall", "F1"], *rows])]
    if scores.confusion:
        columns = labels if len(labels) == 2 else [name[:5] for name in labels]
        rows = [[name, *counts] for name, counts in zip(labels, scores.confusion, strict=True)]
        lines += ["", "Confusion matrix (rows: gold, columns: predicted)"]
        lines += aligned([["", *columns], *rows])
    if evaluation.slices:
        metric = target.metric
        rows = [
            [
                shortened(printable(name), 40),
                f"{len(part.rows):,}",
                *with_interval(metric, part.scores),
            ]
            for name, part in evaluation.slices.items()
        ]
        lines += [
            "",
            *aligned(
                [[printable(evaluation.by or ""), "Rows", NAMES[metric], "95% interval"], *rows]
            ),
        ]
    return "\n".join(lines)


def with_interval(metric: str, scores: Scores) -> tuple[str, str]:
    low, high = (format_metric(metric, end) for end in scores.intervals[metric])
    return format_metric(metric, scores.metrics[metric]), f"{low} to {high}"


def _line(heading: str, metric: str, value: float, remark: str) -> str:
    return f"{heading:<19}{format_metric(metric, value):>6}   {remark}"
