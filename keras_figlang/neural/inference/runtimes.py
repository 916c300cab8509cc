"""Choosing what runs a stored network."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_figlang.data.targets import Target
from keras_figlang.neural.specs.records import Members, in_ensembles
from keras_figlang.runs.execution import Execution


def load_runtimes(
    members: Members, targets: Sequence[Target], training: Execution | None
) -> list[Any]:
    """Ensembles whose `predict` sum to the members' weighted sum. Each imports what it needs."""
    forms, has_gpu = [each.int8 for _, each in members], tf.config.get_visible_devices("GPU")
    if all(form and (form.beside_gpu or not has_gpu) for form in forms):
        from keras_figlang.neural.inference.int8 import Int8Ensemble

        return list(map(Int8Ensemble, in_ensembles(members)))
    from keras_figlang.neural.inference.ensembles import load_ensembles

    return load_ensembles(members, targets, training)
