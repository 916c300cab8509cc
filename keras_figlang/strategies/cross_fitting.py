"""Fair decisions for the validation rows, which also chose the thresholds and fusion weights."""

import numpy as np

from keras_figlang.data.splits import folds, threads
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Recipe, TrainingData
from keras_figlang.runs.stage import Stage

_FOLDS = 10


def cross_fitted_decisions(
    recipe: Recipe, data: TrainingData, stage: Stage, execution: Execution
) -> np.ndarray:
    """Each fold of the validation rows is decided by choices that are made on the other rows."""
    rows = len(data.validation)
    count = min(_FOLDS, len(threads(data.validation)))
    fold_of = folds(data.validation, count, seed=data.seed)
    decisions = np.empty((rows, data.target.outputs), np.float32)
    for hidden in (fold_of == fold for fold in range(count)):
        outputs, thresholds = recipe.held_out(data, stage, execution, hidden).last(rows)
        decisions[hidden] = data.target.decide(outputs[hidden], thresholds)
    return decisions
