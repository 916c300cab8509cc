"""One self-contained page about an evaluation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_figlang.data.metrics import NAMES, format_metric, headline_metrics, measure
from keras_figlang.data.targets import Score, Target
from keras_figlang.reports import charts
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.wording import shortened
from keras_figlang.runs.run import Run

_MISTAKES = 20
_SHOWN_TURNS = 6
_SHOWN_CHARACTERS = 1500
# The least and most turns of each group of threads.
_THREAD_LENGTHS = {"0": (0, 0), "1": (1, 1), "2": (2, 2), "3–4": (3, 4), "5 or more": (5, np.inf)}


def html_report(run: Run, evaluations: Mapping[str, Evaluation]) -> str:
    """`evaluations` are by head."""
    import jinja2  # Slow to import.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_figlang.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        run=run.folder.resolve().name,
        names=NAMES,
        shown=format_metric,
        curves=charts.learning_curves(run),
        parts=[(name, each, *_figures(each)) for name, each in evaluations.items()],
    )
    return page.encode(errors="replace").decode()


def _figures(evaluation: Evaluation) -> tuple[Any, ...]:
    """In the order in which the template names them."""
    target, gold, outputs = evaluation.task.target, evaluation.gold, evaluation.outputs
    assert outputs is not None
    if isinstance(target, Score):
        plots = [charts.score_calibration(gold, evaluation.decided)]
    else:
        plots = [
            plot(target, gold, outputs) for plot in (charts.precision_recall, charts.calibration)
        ]
    return (
        headline_metrics(target, evaluation.scores),
        _baselines(evaluation),
        plots,
        _by_thread_length(evaluation, gold),
        _mistakes(evaluation, gold, outputs),
    )


def _baselines(evaluation: Evaluation) -> list[tuple[str, str, float]]:
    """Each one's name, metric and score."""
    target, scores = evaluation.task.target, evaluation.scores
    metric = target.metric
    rows: list[tuple[str, str, float]] = [
        ("This run", metric, scores.metrics[metric]),
        ("A constant answer", metric, scores.constant_baseline[metric]),
    ]
    if not isinstance(target, Score):
        rows.append(("Chance: guessing at the labels' shares", metric, evaluation.chance))
    if paper := evaluation.paper:
        (name,) = NAMES.keys() & paper
        rows.append((f"The paper on test: {paper['model']}", name, paper[name]))
    return rows


def _by_thread_length(evaluation: Evaluation, gold: np.ndarray) -> list[tuple[str, int, float]]:
    lengths = np.array([len(row.context) for row in evaluation.rows])
    groups = {
        name: (least <= lengths) & (lengths <= most)
        for name, (least, most) in _THREAD_LENGTHS.items()
    }
    return [
        (name, rows.sum(), measure(evaluation.task.target, gold[rows], evaluation.decided[rows]))
        for name, rows in groups.items()
        if rows.any()
    ]


def _mistakes(
    evaluation: Evaluation, gold: np.ndarray, outputs: np.ndarray
) -> list[dict[str, Any]]:
    """Those that the run was surest of or, for a score, furthest off on."""
    target, decided = evaluation.task.target, evaluation.decided
    gaps = np.abs((decided if isinstance(target, Score) else outputs) - gold) * (decided != gold)
    wrong = np.flatnonzero((decided != gold).any(axis=1))
    mistakes = []
    for number in wrong[np.argsort(-gaps[wrong].max(axis=1), kind="stable")][:_MISTAKES].tolist():
        row = evaluation.rows[number]
        texts = [*row.context[-_SHOWN_TURNS:], row.response]
        *turns, response = (shortened(text, _SHOWN_CHARACTERS) for text in texts)
        mistakes.append(
            {
                "id": shortened(str(row.id), 80),
                "hidden_turns": len(row.context) - len(turns),
                "turns": turns,
                "response": response,
                "gold": _answer(target, gold[number], outputs[number]),
                "predicted": _answer(target, decided[number], outputs[number]),
            }
        )
    return mistakes


def _answer(target: Target, marks: np.ndarray, outputs: np.ndarray) -> str:
    if isinstance(target, Score):
        return f"{marks[0]:.3g}"
    given = (f"{target.names[n]} ({outputs[n]:.2f})" for n in np.flatnonzero(marks).tolist())
    return ", ".join(given) or "no labels"
