"""What a recipe that knows nothing of TensorFlow needs from a cluster."""

from dataclasses import replace

import numpy as np

from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.execution import Execution


def connected(execution: Execution) -> Execution:
    """`execution`, able to pass arrays from the chief if it runs on several workers."""

    def from_chief(array: np.ndarray) -> np.ndarray:
        start_tensorflow()
        from keras_figlang.neural.runtime import failures
        from keras_figlang.neural.runtime.devices import open_devices

        with failures.training(execution):
            return open_devices(execution).array_from_chief(array)

    return replace(execution, from_chief=from_chief) if execution.multi_worker else execution
