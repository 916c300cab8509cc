"""Choosing what runs a stored network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

from keras_figlang.data.targets import Target
from keras_figlang.neural.specs.records import Members, in_ensembles
from keras_figlang.runs.execution import Execution

_CHECKING = ContextVar("checking", default=False)


@contextmanager
def on_cpu() -> Iterator[None]:
    """So that a run that is made beside a GPU has its int8 form checked too."""
    token = _CHECKING.set(True)
    try:
        yield
    finally:
        _CHECKING.reset(token)


def _is_on_cpu() -> bool:
    return _CHECKING.get() or not tf.config.get_visible_devices("GPU")


def load_runtimes(
    members: Members, targets: Sequence[Target], training: Execution | None
) -> list[Any]:
    """Ensembles whose `predict` sum to the members' weighted sum. Each imports what it needs."""
    if all(member.int8_file for _, member in members) and _is_on_cpu():
        from keras_figlang.neural.inference.int8 import Int8Ensemble

        return list(map(Int8Ensemble, in_ensembles(members)))
    from keras_figlang.neural.inference.ensembles import load_ensembles

    return load_ensembles(members, targets, training)
