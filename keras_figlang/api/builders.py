"""The architectures as Keras models, for people who write their own `fit`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from keras_figlang.api.inputs import DataFrame, Row, examples_of
from keras_figlang.data.targets import Classes
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import TrainingSettings
from keras_figlang.recipes.choosing import choose_recipe

_ONLY_IN_TRAINING = set(TrainingSettings.model_fields) & set(FineTune.model_fields)


class Built(NamedTuple):
    # A functional `keras.Model` from token ids to logits [rows, outputs].
    model: Any
    # From texts, Conversations, dicts or a DataFrame to the model's padded inputs.
    encode: Callable[[DataFrame | Iterable[Row]], dict[str, np.ndarray]]


def build(arch: str = "single", *, outputs: int = 2, **settings: Any) -> Built:
    """An uncompiled model with pretrained weights and a new head, and its preprocessing.

    Args:
        arch: The architecture.
        outputs: The number of logits.
        **settings: Those of a `FineTune`, such as `encoder` and `train_layers`, but none that only
            training reads.

    Returns:
        The `model`, and `encode`, which makes its inputs from texts.

    Example:
        >>> model, encode = build("dual", train_layers=2)  # doctest: +SKIP
    """
    if outputs < 1:
        raise InputError("outputs must be 1 or more.")
    if unread := [name for name in settings if name in _ONLY_IN_TRAINING]:
        raise InputError(f"{unread[0]}= does not apply to build, which does not train the model.")
    target = Classes(names=tuple(map(str, range(outputs))))
    task = Task(name="this model", target=target, has_context=True)
    recipe = choose_recipe({"arch": arch, **settings, "kind": "fine-tune"}, task, {})
    recipe.check(task)
    assert isinstance(recipe, FineTune)
    start_tensorflow()
    from keras_figlang.neural.models.classifier import Classifier

    classifier = Classifier(recipe.settings(target))
    return Built(classifier.model, lambda rows: classifier.inputs(examples_of(rows)))
