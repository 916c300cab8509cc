"""A copy of a run at another operating point."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import numpy as np

from keras_figlang.data.copies import row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, LabelSet, Score, has_two_classes, positive_output
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_heads, load_predictor
from keras_figlang.reports.model_card import tuning_section
from keras_figlang.runs.atomic import atomic_folder, write_text
from keras_figlang.runs.operating_point import Curve, Goal, OperatingPoint, levels, with_threshold
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.prevalence import shares_by_output
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.workflows.evaluation import EvaluationRequest, fair_rows, picked
from keras_figlang.workflows.exporting import export
from keras_figlang.workflows.outputs import check_new_run_folder
from keras_figlang.workflows.trained_rows import are_test_rows, seen_rows
from keras_figlang.workflows.validation_outputs import stored_validation

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TuningRequest:
    """The flags of `figlang tune`. `rows` has the data and the prevalence."""

    out: Path
    rows: EvaluationRequest
    target_precision: float | None = None
    target_recall: float | None = None
    threshold: float | None = None
    label: object = None

    def __post_init__(self) -> None:
        given = [
            each
            for each in (self.target_precision, self.target_recall, self.threshold)
            if each is not None
        ]
        if len(given) != 1:
            raise InputError("Give one of --target-precision, --target-recall and --threshold.")
        if not (isinstance(given[0], Real) and 0 < float(given[0]) < 1):
            raise InputError("A target or threshold must be above 0 and below 1, such as 0.9.")


def tune(run: Run, request: TuningRequest) -> Run:
    check_new_run_folder(request.out)
    run, rows = picked(run, request.rows)
    target, earlier = run.head(None).settings.target, run.settings.operating_point
    if isinstance(target, Score):
        raise InputError(f"{run.name} predicts a score, which has no threshold to tune.")
    label = _label(target, request.label)
    shares = earlier.shares if earlier else {}
    if rows.prevalence is not None:
        named = (
            rows.prevalence
            if isinstance(rows.prevalence, Mapping)
            else {target.names[label]: rows.prevalence}
        )
        given = shares_by_output(named, target)
        if has_two_classes(target) and label not in given:
            given = {label: 1 - given[1 - label]}
        if label not in given or (len(given) > 1 and not has_two_classes(target)):
            raise InputError(
                f"Give the prevalence of {target.names[label]} alone, which is being tuned."
            )
        shares = (shares if isinstance(target, LabelSet) else {}) | {label: given[label]}
    elif has_two_classes(target) and 1 - label in shares:
        shares = {label: 1 - shares[1 - label]}
    predictor = load_predictor(run.with_settings(operating_point=None))
    start = np.array(earlier.thresholds) if earlier else predictor.thresholds
    outputs, gold, examples = _outputs(run, predictor.at_shares(shares), rows)
    having = gold[:, label] == 1
    if having.all() or not having.any():
        raise InputError(
            f"Tuning needs rows with and without {target.names[label]}. Give more with --data."
        )
    curve = Curve.of(
        levels(target, outputs, start, label), having, shares.get(label), request.threshold
    )
    number = 0 if request.threshold else _meeting(curve, request, len(gold))
    threshold = float(curve.thresholds[number])
    if not curve.flagged_share[number]:
        log.warning("No row passes this threshold, so its precision is unknown.")
    point = OperatingPoint(
        thresholds=with_threshold(target, start, label, threshold).tolist(),
        shares=shares,
        label=target.names[label],
        threshold=threshold,
        rows=len(gold),
        prevalence=shares.get(label),
        precision=curve.estimate("precision", number),
        recall=curve.estimate("recall", number),
        flagged_share=curve.flagged_share[number],
    )
    _write(run.with_settings(operating_point=point), examples, request.out)
    tuned = Run.open(request.out)
    return tuned.head(run.record.head) if tuned.settings.heads else tuned


def _label(target: Classes | LabelSet, typed: object) -> int:
    if typed is not None:
        return target.names.index(target.name(typed, "--label"))
    if (positive := positive_output(target)) is None:
        raise InputError(f"Name the label to tune with --label: {', '.join(target.names)}.")
    return positive


def _outputs(
    run: Run, predictor: Predictor, request: EvaluationRequest
) -> tuple[np.ndarray, np.ndarray, Sequence[Example]]:
    """The outputs and gold labels to choose on, and any rows that had to be read for them."""
    if request.data is None:
        if request.columns.are_given:
            raise InputError("The column flags go with --data.")
        if run.held_out.exists():
            return *stored_validation(run, predictor)[:2], ()
        request = replace(request, split="validation")
    rows = replace(request.rows(run), official=False)
    scored, _, notes = fair_rows(run, predictor, rows, request)
    if (tested := scored & are_test_rows(run, rows.examples, rows.task, rows.splits)).any():
        notes.append(f"{tested.sum():,} test rows: left out.")
    for note in notes:
        log.warning("%s", note)
    examples = [row for row, keep in zip(rows.examples, scored & ~tested, strict=True) if keep]
    return predictor.predict(examples), predictor.target.encode(examples), examples


def _meeting(curve: Curve, request: TuningRequest, rows: int) -> int:
    goal: Goal = "precision" if request.target_precision else "recall"
    wanted = request.target_precision or request.target_recall or 0
    if (number := curve.meeting(goal, wanted)) is not None:
        return number
    problem = f"A {goal} of {100 * wanted:.4g}% is out of reach on these {rows:,} rows."
    if len(curve.thresholds):
        surest = int(getattr(curve, goal)[:, 1].argmax())
        best, other = curve.estimate(goal, surest), "recall" if goal == "precision" else "precision"
        problem += (
            f" The most that they assure is {np.floor(1000 * best.low) / 10}%: a {goal} of "
            f"{best.value:.1%} "
            f"(95% interval {best.low:.1%} to {best.high:.1%}), at a {other} of "
            f"{getattr(curve, other)[surest, 0]:.1%}."
        )
    raise InputError(f"{problem} Lower the target, or give more labelled rows with --data.")


def _write(run: Run, chosen_on: Sequence[Example], out: Path) -> None:
    """It stands alone, and its SavedModel has the new threshold."""
    point, whole = run.settings.operating_point, run.whole
    assert point is not None
    with atomic_folder(out) as partial:
        copy = Run(partial, whole.record.model_copy(update={"is_local": True}))
        for part in whole.parts:
            if part.is_dir() and part != whole.saved_model:
                shutil.copytree(part, partial / part.name)
            elif part.is_file():
                shutil.copyfile(part, partial / part.name)
        write_text(partial / RECORD_FILE, copy.record.model_dump_json(indent=2) + "\n")
        card = copy.model_card.read_text("utf-8") if copy.model_card.exists() else ""
        write_text(copy.model_card, card + tuning_section(point, run.record.head))
        if chosen_on and (seen := seen_rows(run)):
            validation = np.unique(np.vstack([seen.validation, row_hashes(chosen_on)]), axis=0)
            seen._replace(validation=validation).save(copy)
        if whole.saved_model.exists():
            log.info("Exporting %s", out / whole.saved_model.name)
            export(load_heads(copy), copy.saved_model)
