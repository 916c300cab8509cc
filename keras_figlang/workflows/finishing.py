"""What follows the fitting of every run: calibration, the model card, int8 and the export."""

import logging
import shutil
from pathlib import Path

import numpy as np

from keras_figlang.data.metrics import NAMES, format_metric
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.neural.recipes.base import trains_a_network
from keras_figlang.neural.recipes.stored import discard_unused_bases
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.recipes.loading import load_heads, recipe_of
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.model_card import model_card
from keras_figlang.reports.wording import printable
from keras_figlang.runs.arrays import require_intact, write_arrays
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.calibration import Calibration, label_shares
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Recipe, TrainingData
from keras_figlang.runs.run import Run
from keras_figlang.strategies.cross_fitting import cross_fitted_decisions
from keras_figlang.strategies.threshold import Threshold
from keras_figlang.workflows.exporting import TREES_STAY_BEHIND, export, has_trees
from keras_figlang.workflows.quantizing import quantize

log = logging.getLogger(__name__)


def finish(run: Run, task: Task, recipe: Recipe, data: TrainingData, execution: Execution) -> None:
    """Each step is skipped if an earlier attempt got through it."""
    run.model.discard_scratch()
    if not (run.model_card.exists() and all(head.held_out.exists() for head in run.heads.values())):
        cards = [
            _finish_head(
                head, task.heads[name], recipe.parts[number], data.for_head(number), execution
            )
            if name
            else _finish_head(run, task, recipe, data, execution)
            for number, (name, head) in enumerate(run.heads.items())
        ]
        write_text(run.model_card, "\n".join(cards))
    # The other recipes finish without TensorFlow.
    if trains_a_network(recipe):
        quantize(run, data)
        _discard_damaged_export(run)
        if not run.saved_model.exists():
            _export(run)


def _finish_head(
    run: Run, task: Task, recipe: Recipe, data: TrainingData, execution: Execution
) -> str:
    """Returns its model card."""
    held_out = recipe.held_out(data, run.model, execution)
    if run.needs_calibration and not run.calibration_stage.finished:
        _calibrate(run, recipe, data, held_out)
    arrays = {
        "outputs": held_out.outputs,
        "gold": held_out.gold(data),
        "validation_rows": np.array(len(data.validation)),
    }
    decided = data.target.decide(*held_out.last(len(data.validation)))
    if recipe.chooses_on_validation:
        arrays["decisions"] = decided = cross_fitted_decisions(recipe, data, run.model, execution)
    write_arrays(run.held_out, arrays.items())
    return _model_card(run, task, recipe, data, decided)


def require_valid_weights(run: Run, data: TrainingData) -> None:
    """Predicting reads every weight, and checks it against its checksum."""
    try:
        heads = run.heads.values()
        for head in heads:
            recipe_of(head).load(head.settings.target, head.model).predict(data.validation[:1])
            if head.calibration_stage.finished:
                head.calibration()
        for path in filter(Path.exists, (run.row_hashes, *(head.held_out for head in heads))):
            require_intact(path)
    except InputError as error:
        raise InputError(
            f"{run.folder} has these settings, but cannot be used: {error} To train it again, "
            "delete that folder or choose another --out."
        ) from error


def _discard_damaged_export(run: Run) -> None:
    if run.saved_model.exists():
        start_tensorflow()
        from keras_figlang.neural.inference.export import loads

        if not loads(run.saved_model):
            log.warning("%s is damaged, and will be written again.", run.saved_model)
            shutil.rmtree(run.saved_model)


def _calibrate(run: Run, recipe: Recipe, data: TrainingData, held_out: HeldOut) -> None:
    target = data.target
    assert not isinstance(target, Score)
    shares = label_shares(target.encode(data.fair_rows))
    calibration = Calibration.identity(shares)
    if run.settings.calibrate:
        thresholded = any(isinstance(part, Threshold) for part in recipe.walk())
        calibration = Calibration.fit(
            target, held_out.outputs, held_out.gold(data), shares, thresholded=thresholded
        )
    run.calibration_stage.finish(calibration.model_dump())


def _model_card(
    run: Run, task: Task, recipe: Recipe, data: TrainingData, decided: np.ndarray
) -> str:
    predictor = recipe.load(data.target, run.model)
    readable = [n for n, row in enumerate(data.validation) if not predictor.error(row.response)]
    numbers = readable or list(range(len(decided)))
    found = Evaluation(task, [data.validation[n] for n in numbers], decided[numbers])
    metric = data.target.metric
    figures = (found.scores.metrics[metric], *found.scores.intervals[metric], found.chance)
    shown = (format_metric(metric, figure) for figure in figures)
    subject = f"Validation of {printable(run.record.head)}" if run.record.head else "Validation"
    log.info("%s: %s %s (95%% interval %s to %s); chance is %s.", subject, NAMES[metric], *shown)
    return model_card(run, data, found)


def _export(run: Run) -> None:
    heads = load_heads(run)
    discard_unused_bases(run.model, networks_of(run))
    if has_trees(heads):
        log.info(TREES_STAY_BEHIND)
    else:
        log.info("Exporting %s", run.saved_model)
        export(heads, run.saved_model)
