"""What a run has stored of its validation rows, which needs none of its data files."""

from typing import NamedTuple

import numpy as np

from keras_figlang.data.targets import Score
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import Run


class Validation(NamedTuple):
    outputs: np.ndarray
    gold: np.ndarray
    # Cross-fitted, where the run chose a threshold or fusion weights on these rows.
    decided: np.ndarray


def stored_validation(run: Run, predictor: Predictor) -> Validation:
    """Without any out-of-fold rows, whose outputs are not those of the finished model."""
    with open_arrays(run.held_out) as arrays:
        count = int(arrays.get("validation_rows", len(run.record.validation_rows)))
        outputs, gold, decided = (
            arrays["outputs"][-count:],
            arrays["gold"][-count:],
            arrays.get("decisions"),
        )
    if predictor.calibration and not isinstance(predictor.target, Score):
        outputs = predictor.calibration.apply(predictor.target, outputs)
    return Validation(outputs, gold, predictor.decide(outputs) if decided is None else decided)
