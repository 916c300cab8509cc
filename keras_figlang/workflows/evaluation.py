"""Scoring a run, or an answer file, for the command and for Python alike."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.data.copies import repeats
from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ALL_COLUMNS, Columns
from keras_figlang.data.tasks.answers import rows_by_id
from keras_figlang.data.tasks.built_in import find_task
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.reports.evaluation import Evaluation, slices_of
from keras_figlang.reports.html_report import html_report
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows.gold_rows import GoldRows, gold_rows
from keras_figlang.workflows.outputs import check_output_file, is_stream, task_files, write_output
from keras_figlang.workflows.trained_rows import seen_rows

log = logging.getLogger(__name__)

_CROSS_FITTED = (
    "Any thresholds and fusion weights are cross-fitted. Epochs were chosen on these rows, so new "
    "ones may score a little worse."
)
_CHOSEN_ON = "The run chose its settings on these rows, so new rows will score worse."
_UNKNOWN = (
    "The run does not record its rows. If it was trained on some of these, the score flatters."
)


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest:
    """The flags of `figlang evaluate`."""

    task: str | None = None
    split: str | None = None
    data: Source | None = None
    more_data: Sequence[Source] = ()
    columns: Columns = field(default_factory=Columns)
    data_dir: Path | None = None
    prevalence: Prevalence | None = None
    include_trained: bool = False
    answer: Path | None = None
    report: Path | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if (self.by or "").casefold() == ALL_COLUMNS:
            raise InputError("--by takes one column.")

    def rows(self, run: Run | None) -> GoldRows:
        return gold_rows(
            run,
            task_name=self.task,
            split=self.split,
            data=self.data,
            more_data=self.more_data,
            columns=self.columns.model_copy(update={"kept": (self.by,) if self.by else ()}),
            data_dir=self.data_dir,
        )


def evaluate_answers(file: Path, request: EvaluationRequest) -> dict[str, Evaluation]:
    if not request.task:
        raise InputError("--predictions needs --task, to know the gold labels.")
    if request.answer or request.report or request.prevalence or request.include_trained:
        raise InputError("--answer, --report, --prevalence and --include-trained need a run.")
    found, task = {}, find_task(request.task)
    for name, head in (task.heads or {"": task}).items():
        rows = replace(request, task=head.name).rows(None)
        decided = rows.task.read_predictions(file, rows.examples)
        labelled = [row for row in rows.examples if row.label is not None]
        found[name] = replace(_evaluation(rows, labelled, decided, None, []), by=request.by)
    return found


def picked(run: Run, request: EvaluationRequest) -> tuple[Run, EvaluationRequest]:
    """Of several heads, `--label-column` picks one, and so does the `--task` of one."""
    heads, columns = run.whole.settings.heads, request.columns
    if not heads:
        return run, request
    if columns.label_set:
        raise InputError("Give one --label-column to pick a head, or none for them all.")
    by_task = {head.task: name for name, head in heads.items() if not run.settings.columns}
    column = columns.label or by_task.get((request.task or "").casefold())
    return run.head(column) if column else run, replace(
        request, columns=columns.with_roles(label=None)
    )


def evaluate(run: Run, heads: Heads, request: EvaluationRequest) -> dict[str, Evaluation]:
    """By head. `heads` are the run's, at the request's prevalence."""
    _check_outputs(run, request)
    found = {
        name: _evaluate_head(head, heads.predictors[name], request)
        for name, head in run.heads.items()
    }
    if request.report:
        write_output(request.report, html_report(run, found))
        log.info("Report: %s", request.report)
    return found


def _evaluate_head(run: Run, predictor: Predictor, request: EvaluationRequest) -> Evaluation:
    rows = request.rows(run)
    scored, counts, notes = fair_rows(run, predictor, rows, request)
    examples = [row for row, keep in zip(rows.examples, scored, strict=True) if keep]
    if request.by:
        slices_of(examples, request.by)  # Too many are refused before the work.
    if request.answer:
        outputs = _write_answers(predictor, rows, request.answer)[scored]
    else:
        outputs = predictor.predict(examples)
    decided = predictor.decide(outputs)
    if rows.split == "validation":
        fair = run.held_out.exists() and request.prevalence is None and not predictor.is_tuned
        notes.append(_CROSS_FITTED if fair else _CHOSEN_ON)
        if fair:
            with open_arrays(run.held_out) as arrays:
                decided = arrays["decisions"][scored] if "decisions" in arrays else decided
    point = run.settings.operating_point
    if prevalence := request.prevalence or (
        point and " and ".join(map(str, point.shares.values()))
    ):
        notes.append(
            f"The run is adjusted to a prevalence of {prevalence}, which these rows may not have."
        )
    evaluation = _evaluation(rows, examples, decided, run, notes)
    return replace(evaluation, counts=evaluation.counts | counts, outputs=outputs, by=request.by)


def fair_rows(
    run: Run, predictor: Predictor, rows: GoldRows, request: EvaluationRequest
) -> tuple[np.ndarray, dict[str, int], list[str]]:
    """A mask of the rows to score, the counts of doubtful ones, and notes on those."""
    examples, notes = rows.examples, []
    labelled = np.array([row.label is not None for row in examples])
    unreadable = labelled & [bool(predictor.error(row.response)) for row in examples]
    trained = validation = np.zeros_like(labelled)
    # An official set is scored whole, which is no reason to fetch an old run's training file.
    if rows.split != "validation" and (not rows.official or run.row_hashes.exists()):
        if seen := seen_rows(run, examples, request.data_dir):
            trained = labelled & repeats(examples, seen.fitted)
            validation = labelled & ~trained & repeats(examples, seen.validation)
        else:
            notes.append(_UNKNOWN)
    keeps_trained = rows.official or request.include_trained
    scored = labelled & (keeps_trained | ~trained) & (rows.official | ~unreadable)
    if not scored.any():
        raise InputError(
            f"{run.folder} was trained on every readable row of {rows.source}, so their score "
            "would say nothing. Give other rows, or pass --include-trained."
            if (trained & ~unreadable).any()
            else f"No row of {rows.source} has anything left to read after cleaning."
        )
    fate = {True: "scored all the same", False: "left out"}
    for marks, what in (
        (trained, f"rows that the run was trained on: {fate[keeps_trained]}."),
        (validation, "validation rows, on which it chose its settings: scored, and may flatter."),
        (unreadable, f"rows with nothing left to read after cleaning: {fate[rows.official]}."),
    ):
        notes += [f"{marks.sum():,} {what}"] * bool(marks.any())
    found = {"trained_on": trained, "validation": validation, "unreadable": unreadable}
    return scored, {f"{name}_rows": int(marks.sum()) for name, marks in found.items()}, notes


def _evaluation(
    rows: GoldRows, examples: list[Example], decided: np.ndarray, run: Run | None, notes: list[str]
) -> Evaluation:
    note = " ".join(filter(None, [rows.split and rows.task.caveat, *notes])) or None
    counts = dict.fromkeys(["trained_on_rows", "validation_rows", "unreadable_rows"], 0)
    paper = _paper_score(rows, run)
    return Evaluation(rows.task, examples, decided, rows.split, rows.source, paper, note, counts)


def _check_outputs(run: Run, request: EvaluationRequest) -> None:
    inputs = [request.data, *map(DataFile, task_files(request.data_dir))]
    for output in (request.answer, request.report):
        check_output_file(output, inputs=inputs, run=run)
    is_piped = isinstance(request.data, DataFile) and (
        not request.data.path or is_stream(request.data.path)
    )
    if run.settings.heads and (is_piped or (request.answer and is_stream(request.answer))):
        raise InputError(
            "Each head reads the data and adds to the answers in turn, so give files, not pipes."
        )
    if request.answer and request.report and request.answer.resolve() == request.report.resolve():
        raise InputError(f"{request.answer} cannot hold both the answers and the report.")


def _write_answers(predictor: Predictor, rows: GoldRows, file: Path) -> np.ndarray:
    """An entry covers every row. Returns their outputs."""
    task, examples = rows.task, rows.examples
    # A trial, so that a file that cannot be added to is refused before the work.
    task.format_predictions(examples, np.zeros((len(examples), task.target.outputs)), file)
    rows_by_id(examples)
    outputs = predictor.predict(examples)
    write_output(file, task.format_predictions(examples, predictor.decide(outputs), file))
    return outputs


def _paper_score(rows: GoldRows, run: Run | None) -> dict[str, Any] | None:
    """The paper's figure for the run's architecture, or else its best."""
    task = rows.task
    if not (rows.official and task.paper_scores):
        return None
    row = recipe_of(run).paper_row if run else None
    if row is None or row not in task.paper_scores:
        row = max(task.paper_scores, key=task.paper_scores.__getitem__)
    return {"model": row, task.paper_metric: task.paper_scores[row]}
