"""The architectures as Keras models, for people who write their own `fit`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keras_figlang.api.inputs import DataFrame, Row, examples_of
from keras_figlang.data.targets import Classes
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import TrainingSettings
from keras_figlang.recipes.choosing import choose_recipe

_ONLY_IN_TRAINING = set(TrainingSettings.model_fields) & set(FineTune.model_fields)


@dataclass(frozen=True)
class Encode:
    """From texts, Conversations, dicts or a DataFrame to the model's padded inputs."""

    preprocessor: Any

    def __call__(self, rows: DataFrame | Iterable[Row]) -> dict[str, np.ndarray]:
        from keras_figlang.neural.text.batches import model_inputs

        return model_inputs(self.tokenize(rows))

    def tokenize(self, rows: DataFrame | Iterable[Row]) -> list[Any]:
        if not (examples := examples_of(rows)):
            raise InputError("There are no rows to encode.")
        return self.preprocessor.rows(examples)


class Built(NamedTuple):
    """What `build` returns. It unpacks as `model, encode`."""

    # A functional `keras.Model` from token ids to logits [rows, outputs].
    model: Any
    encode: Encode

    def dataset(
        self,
        rows: DataFrame | Iterable[Row],
        labels: ArrayLike | None = None,
        *,
        batch_size: int = 16,
        shuffle: bool = False,
        seed: int | None = None,
    ) -> Any:
        """A `tf.data.Dataset` for the model, with each batch padded to its own longest row.

        Args:
            rows: Texts, Conversations, dicts or a DataFrame. They are tokenised once, here.
            labels: Numbers, as your loss wants them: one, or one array, for each row.
            batch_size: The last batch may be smaller.
            shuffle: For training: each epoch has another order, in batches of like length.
            seed: For that order.

        Returns:
            Batches of `(inputs, labels)`, or without labels, of inputs.

        Example:
            >>> built = build(train_layers=2)  # doctest: +SKIP
            >>> built.dataset(["Oh great", "Thanks"], [1, 0], shuffle=True)  # doctest: +SKIP
        """
        from keras_figlang.neural.training.input_pipeline import keras_dataset

        if batch_size < 1:
            raise InputError("batch_size must be 1 or more.")
        if seed is not None and not shuffle:
            raise InputError("seed= goes with shuffle=True.")
        tokens = self.encode.tokenize(rows)
        targets = None if labels is None else np.asarray(labels)
        if targets is not None and targets.dtype.kind not in "biuf":
            raise InputError("labels must be numbers, such as each class's index from 0.")
        if targets is not None and targets.shape[:1] != (len(tokens),):
            raise InputError(f"There are {len(tokens)} rows, and labels of shape {targets.shape}.")
        return keras_dataset(tokens, targets, batch_size, shuffle, seed)


def build(arch: str = "single", *, outputs: int = 2, **settings: Any) -> Built:
    """An uncompiled model with pretrained weights and a new head, and its preprocessing.

    Args:
        arch: The architecture.
        outputs: The number of logits.
        **settings: Those of a `FineTune`, such as `encoder` and `train_layers`, but none that only
            training reads.

    Returns:
        The `model`, and `encode`, which makes its inputs from texts. The pair also has `dataset`,
        which makes a `tf.data.Dataset` of them.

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
    return Built(classifier.model, Encode(classifier.preprocessor))
