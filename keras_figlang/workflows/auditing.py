"""Labels that are likely to be wrong, and copies of a text whose labels differ."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.classical.linear import Linear
from keras_figlang.data.copies import repeats, row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.splits import folds
from keras_figlang.data.targets import Classes, LabelSet, Score, Target
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.audit_text import COLUMNS, audit_rows
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.calibration import Calibration, label_shares
from keras_figlang.runs.run import Run
from keras_figlang.strategies.k_fold import OUT_OF_FOLD_FILE
from keras_figlang.workflows.evaluation import EvaluationRequest, picked
from keras_figlang.workflows.result_files import Column, check_review_file, write_for_review
from keras_figlang.workflows.run_data import built_in_task, own_task, rows_for, with_head_column
from keras_figlang.workflows.trained_rows import are_test_rows, seen_rows

_FOLDS = 5
# Two scores conflict if they are this share of the range apart.
_SCORE_GAP = 0.25


def audit(run: Run, request: EvaluationRequest, count: int, output: Path | None) -> dict[str, Any]:
    """What `figlang audit --json` prints."""
    if count < 1:
        raise InputError("count must be 1 or more.")
    check_review_file(output, request.data, run)
    run, request = picked(run, request)
    target = run.head(None).settings.target
    places, rows = _labelled_rows(run, request)
    outputs, method = _from_stored_folds(run, rows), "the run's folds"
    if outputs is None:
        outputs, method = (
            _cross_validated(target, rows),
            f"{_FOLDS}-fold cross-validation of a linear model",
        )
    gold, decided = target.encode(rows), target.decide(outputs)
    doubts = _doubts(target, gold, outputs)
    # Mending only the labels that a model disputes would flatter any score on their rows.
    seen = seen_rows(run, rows, request.data_dir)
    are_scored = repeats(rows, seen.validation) if seen else np.zeros(len(rows), bool)
    (disputed,) = np.nonzero((decided != gold).any(axis=1) & ~are_scored)

    def entry(number: int) -> dict[str, Any]:
        row = rows[number]
        return {
            "where": places[number],
            "id": row.id,
            "text": row.response,
            "label": _answer(target, gold[number]),
        }

    suspects = [
        entry(n) | {"predicted": _answer(target, decided[n]), "doubt": round(float(doubts[n]), 4)}
        for n in disputed[np.argsort(-doubts[disputed], kind="stable")][:count].tolist()
    ]
    conflicts = [list(map(entry, group)) for group in _conflicts(target, rows, gold)]
    found = {"rows": len(rows), "method": method, "suspects": suspects, "conflicts": conflicts}
    if output:
        is_set = isinstance(target, LabelSet)
        columns = [
            Column(name, (name,), is_label_set=is_set and name in ("label", "predicted"))
            for name in COLUMNS
        ]
        write_for_review(output, audit_rows(found), columns)
    return found


def _labelled_rows(run: Run, request: EvaluationRequest) -> tuple[list[str], list[Example]]:
    """Their places, and the rows. Test rows are left out."""
    task = built_in_task(run)
    if task is None:
        task = own_task(run, request.data, request.columns)
    elif request.data:
        task = rows_for(task, request.data, with_head_column(run, request.columns))
    elif request.columns.are_given:
        raise InputError("The column flags go with --data.")
    rows, own = task.read("train", request.data_dir), task if isinstance(task, OwnTask) else None
    places = own.places if own else [f"{task.name}, id {row.id}" for row in rows]
    tested = are_test_rows(run, rows, task, own.splits if own else None)
    chosen = [n for n, row in enumerate(rows) if row.label is not None and not tested[n]]
    if not chosen:
        raise InputError("There is no labelled row to audit, but for any test rows.")
    return [places[n] for n in chosen], [rows[n] for n in chosen]


def _from_stored_folds(run: Run, rows: Sequence[Example]) -> np.ndarray | None:
    """The run itself predicts the rows that no fold has, provided that it never learnt them."""
    by_row = defaultdict(list)
    for path in sorted(run.model.folder.rglob(OUT_OF_FOLD_FILE)):
        with open_arrays(path) as arrays:
            # Earlier formats have no hashes.
            for key, output in zip(arrays.get("hashes", ()), arrays["outputs"], strict=False):
                by_row[key.tobytes()].append(output)
    keys = [key.tobytes() for key in row_hashes(rows)]
    stored = np.array([key in by_row for key in keys])
    others = [row for row, found in zip(rows, stored, strict=True) if not found]
    if not (stored.any() and (seen := seen_rows(run))) or repeats(others, seen.fitted).any():
        return None
    target, in_folds = run.settings.target, [rows[n] for n in np.flatnonzero(stored).tolist()]
    outputs = np.empty((len(rows), target.outputs))
    outputs[stored] = _calibrated(
        target, in_folds, np.array([np.mean(by_row[key], axis=0) for key in keys if key in by_row])
    )
    outputs[~stored] = load_predictor(run.with_settings(operating_point=None)).predict(others)
    return outputs


def _cross_validated(target: Target, rows: Sequence[Example]) -> np.ndarray:
    recipe = Linear(turns=2 * any(row.context for row in rows))
    outputs = recipe.out_of_fold(target, rows, folds(rows, _FOLDS, seed=0))
    return _calibrated(target, rows, outputs)


def _calibrated(target: Target, rows: Sequence[Example], outputs: np.ndarray) -> np.ndarray:
    if isinstance(target, Score):
        return outputs
    gold = target.encode(rows)
    return Calibration.fit(target, outputs, gold, label_shares(gold), thresholded=True).apply(
        target, outputs
    )


def _doubts(target: Target, gold: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The probability of another label than the given one or, for a score, the error."""
    if isinstance(target, Classes):
        return 1 - (gold * outputs).sum(axis=1)
    return np.abs(gold - (target.decide(outputs) if isinstance(target, Score) else outputs)).max(
        axis=1
    )


def _conflicts(target: Target, rows: Sequence[Example], gold: np.ndarray) -> list[list[int]]:
    copies = defaultdict(list)
    for number, key in enumerate(row_hashes(rows)):
        copies[key.tobytes()].append(number)
    gap = _SCORE_GAP * (target.high - target.low) if isinstance(target, Score) else 0
    return [
        group
        for group in copies.values()
        if len(group) > 1 and np.ptp(gold[group], axis=0).max() > gap
    ]


def _answer(target: Target, marks: np.ndarray) -> Any:
    return next(iter(target.describe(marks, marks).values()))
