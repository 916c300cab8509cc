"""TensorFlow's run-time errors, as ones that say what to do."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from keras_figlang.errors import TrainingError
from keras_figlang.runs.execution import Execution


@contextmanager
def writing_files() -> Iterator[None]:
    """TensorFlow reports a full disk as it does full memory."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error


@contextmanager
def training(execution: Execution) -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise TrainingError(
            "The device ran out of memory. Run the command again with --accumulate "
            f"{2 * execution.accumulate}{' on every worker' * execution.multi_worker}, which goes "
            "on from the last checkpoint."
        ) from error
    except tf.errors.OpError as error:
        if not execution.multi_worker:
            raise
        raise TrainingError(
            f"Lost touch with another worker ({type(error).__name__}). See why it stopped, then "
            "run the same command on every worker to go on from the last checkpoint."
        ) from error
