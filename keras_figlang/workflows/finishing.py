"""What follows the fitting of every run: calibration, the model card and the export."""

import logging

from keras_figlang.data.metrics import score
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.task import Task
from keras_figlang.neural.recipes.base import NeuralRecipe
from keras_figlang.neural.recipes.stored import StoredNetwork, discard_unused_bases
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.model_card import model_card
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.calibration import Calibration, label_shares
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Recipe, TrainingData, held_out_gold
from keras_figlang.runs.run import Run
from keras_figlang.strategies.threshold import Threshold
from keras_figlang.workflows.exporting import TREES_STAY_BEHIND, export, has_trees

log = logging.getLogger(__name__)


def finish(run: Run, task: Task, recipe: Recipe, data: TrainingData, execution: Execution) -> None:
    """Each step is skipped if an earlier attempt got through it."""
    run.model.discard_scratch()
    if not run.model_card.exists():
        outputs = recipe.held_out(data, run.model, execution)
        target, gold = data.target, held_out_gold(data, outputs)
        if run.needs_calibration and not isinstance(target, Score):
            shares = label_shares(target.encode([*data.train, *data.validation]))
            calibration = Calibration.identity(shares)
            if run.settings.calibrate:
                thresholded = any(isinstance(part, Threshold) for part in recipe.walk())
                calibration = Calibration.fit(
                    target, outputs, gold, shares, thresholded=thresholded
                )
            run.calibration_stage.finish(calibration.model_dump())
        rows = len(data.validation)
        decided = recipe.load(target, run.model).decide(outputs[-rows:])
        scores = score(target, gold[-rows:], decided, constant=task.constant)
        write_text(run.model_card, model_card(run, task, data, scores))
    # The other recipes finish without TensorFlow.
    if not run.saved_model.exists() and any(isinstance(p, NeuralRecipe) for p in recipe.walk()):
        _export(run)


def _export(run: Run) -> None:
    predictor = load_predictor(run)
    networks = [member for _, member in predictor.members if isinstance(member, StoredNetwork)]
    discard_unused_bases(run.model, networks)
    if has_trees(predictor):
        log.info(TREES_STAY_BEHIND)
    else:
        log.info("Exporting %s", run.saved_model)
        export(predictor, run.saved_model)
