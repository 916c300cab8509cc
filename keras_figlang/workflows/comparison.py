"""Scoring several runs on rows that none of them was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keras_figlang.data.targets import Score, corresponding_outputs
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.evaluation import slices_of
from keras_figlang.reports.paired_scores import PairedScores
from keras_figlang.runs.run import Run
from keras_figlang.workflows.evaluation import EvaluationRequest, fair_rows, picked


def compare(runs: Sequence[Run], request: EvaluationRequest) -> PairedScores:
    """The first run says how to read the rows, and which rows by default."""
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
    rows, notes = request.rows(first), []
    # Neither an official set nor the first run's validation rows are exempt here.
    doubted = replace(rows, official=False, split=None)
    scored = np.ones(len(rows.examples), bool)
    predictors = [load_predictor(run).at_prevalence(request.prevalence) for run in runs]
    for run, predictor in zip(runs, predictors, strict=True):
        own, _, its_notes = fair_rows(run, predictor, doubted, request)
        scored &= own
        notes += [f"{run.name}: {note}" for note in its_notes]
    if not scored.any():
        raise InputError(
            f"Each row of {rows.source} trained one of these runs. Give others with --data."
        )
    examples = [row for row, keep in zip(rows.examples, scored, strict=True) if keep]
    if request.by:
        slices_of(examples, request.by)  # Too many are refused before the work.
    decided = []
    for order in orders:
        # One at a time, so that each model's memory is freed.
        predictor = predictors.pop(0)
        decided.append(predictor.decide(predictor.predict(examples))[:, order])
    names, note = [run.name for run in runs], "\n".join(notes) or None
    return PairedScores(
        first.settings.target, examples, names, np.stack(decided), rows.source, note, request.by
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
