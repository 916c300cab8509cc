"""Scoring several runs on rows that none of them was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.targets import Score, corresponding_outputs
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.evaluation import slices_of
from keras_figlang.reports.paired_scores import PairedScores
from keras_figlang.runs.run import Run
from keras_figlang.workflows.evaluation import EvaluationRequest, fair_rows, picked
from keras_figlang.workflows.gold_rows import GoldRows
from keras_figlang.workflows.run_data import built_in_task, training_files
from keras_figlang.workflows.trained_rows import are_test_rows

_FEW_ROWS = 30


def compare(runs: Sequence[Run], request: EvaluationRequest) -> PairedScores:
    """The first run says where the labels are, and which rows to take by default."""
    if len(runs) < 2:
        raise InputError("A comparison needs two or more runs.")
    if request.answer or request.report:
        raise InputError("--answer and --report are for one run.")
    has_heads = any(run.whole.settings.heads for run in runs)
    runs, requests = zip(*(picked(run, request) for run in runs), strict=True)
    first, request = runs[0].head(None), requests[0]
    if has_heads and not request.data:
        request = replace(request, columns=request.columns.with_roles(label=None))
    orders = [_order_of_outputs(run.head(None), first) for run in runs]
    is_its_file = first.settings.columns and not (
        first.settings.dev or request.data or request.split or request.task
    )
    if is_its_file:
        # As it is now, and not by the validation rows' positions, since labels get mended.
        data, *more = training_files(first)
        request = replace(request, data=data, more_data=more)
    rows, notes = request.rows(first), []
    scored = (
        ~are_test_rows(first, rows.examples, rows.task, rows.splits)
        if is_its_file
        else np.ones(len(rows.examples), bool)
    )
    predictors = [load_predictor(run).at_prevalence(request.prevalence) for run in runs]
    inputs = [_as_read_by(run, first, rows, request) for run in runs]
    for run, predictor, own in zip(runs, predictors, inputs, strict=True):
        # Neither an official set nor the first run's validation rows are exempt here.
        fair, _, its_notes = fair_rows(
            run, predictor, replace(own, official=False, split=None), request
        )
        scored &= fair
        notes += [f"{run.name}: {note}" for note in its_notes]
    if not scored.any():
        raise InputError(
            f"Each row of {rows.source} trained one of these runs. Give others with --data."
        )
    if scored.sum() < _FEW_ROWS:
        notes.append("So few rows say little, whatever the intervals. Give more with --data.")
    examples = list(compress(rows.examples, scored))
    if request.by:
        slices_of(examples, request.by)  # Too many are refused before the work.
    decided = []
    for own, order in zip(inputs, orders, strict=True):
        # One at a time, so that each model's memory is freed.
        predictor = predictors.pop(0)
        decided.append(
            predictor.decide(predictor.predict(list(compress(own.examples, scored))))[:, order]
        )
    names, note = [run.name for run in runs], "\n".join(notes) or None
    return PairedScores(
        first.settings.target, examples, names, np.stack(decided), rows.source, note, request.by
    )


def _as_read_by(run: Run, first: Run, rows: GoldRows, request: EvaluationRequest) -> GoldRows:
    """The same rows, with the text and the context from the columns that `run` was trained on."""
    its, firsts = (each.settings.columns or Columns() for each in (run, first))
    roles = {"text": its.text or firsts.text, "context": its.context, "parent": its.parent}
    is_alike = all(getattr(firsts, role) == name for role, name in roles.items())
    if is_alike or not (request.data or first.settings.columns):
        return rows
    if not request.data:
        raise InputError(
            f"{run.name} reads other columns than {first.name}. Give the rows with --data."
        )
    if getattr(request.data, "path", True) is None:
        raise InputError("These runs read different columns, so give a file, not standard input.")
    label = firsts.by_role.get("label") or getattr(built_in_task(first), "column", None)
    settings = first.record.settings.model_copy(
        update={"columns": firsts.with_roles(label=label, **roles)}
    )
    return replace(request, task=None).rows(
        replace(first, record=first.record.model_copy(update={"settings": settings}))
    )


def _order_of_outputs(run: Run, first: Run) -> list[int]:
    """For each of the first run's outputs, this run's."""
    its, target = run.settings.target, first.settings.target
    if isinstance(its, Score) and isinstance(target, Score):
        return [0]
    pairs = corresponding_outputs(its, target)
    if not len(pairs) == its.outputs == target.outputs:
        raise InputError(f"{run.name} predicts other labels than {first.name}. Try --map-label.")
    return [pairs[number] for number in range(target.outputs)]
