"""Training from a program."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from keras_figlang.api.inputs import Data
from keras_figlang.api.model import Model
from keras_figlang.api.requests import training_request
from keras_figlang.errors import InputError
from keras_figlang.runs.heads import nested
from keras_figlang.workflows.seeds import requests_for, summary, train_each
from keras_figlang.workflows.training import Request, Training

Parameters = ParamSpec("Parameters")


def _with_parameters_of(
    source: Callable[Parameters, Any],
) -> Callable[[Callable[..., Model]], Callable[Parameters, Model]]:
    """So that editors and `help` show them."""

    def sign(function: Any) -> Any:
        function.__signature__ = inspect.signature(source).replace(return_annotation=Model)
        return function

    return sign


@_with_parameters_of(training_request)
def train(*data: Any, **keywords: Any) -> Model:
    """Train or resume a run, as `figlang train` does with flags of the same names.

    Args:
        data: A file, a DataFrame, or dicts or Conversations with labels.
        *more_data: More of those, such as the labelled rows of `Model.suggest`.
        dev: Validation rows, in any of those forms. By default, a tenth of `data`.
        task: A built-in task, in place of `data`.
        recipe: A recipe object, a named recipe, a recipe file, or a file's content as a dict.
        out: The run folder. By default, a new one in `saved_models`.
        teacher: A `Model` or a run folder, for a fast student.
        start_from: A `Model`, a run folder or `hf://owner/name` to fine-tune, as `--from`.
        unlabelled: More posts, for a student, pseudo-labels or adaptation.
        limit: The size of a stratified sample to train on.
        seed: For the sample, the split, the order and the new weights.
        data_dir: A folder that holds the task's files.
        calibrate: Whether to calibrate the probabilities on the held-out rows.
        strategy, precision, accumulate, checkpoint_seconds: As in docs/devices.md.
        **settings: How to read the data, such as `text_column="body"` or `positive="irony"`, and
            settings in place of the recipe's own, such as `epochs=3` or `folds=5`.

    Returns:
        The trained model.

    Example:
        >>> from keras_figlang import KFold, Linear
        >>> model = train(task="demo", recipe=KFold(Linear(), folds=3))
        >>> model.labels
        ('NOT_SARCASM', 'SARCASM')
    """
    run = Training(_request(*data, **keywords)).run()
    assert run is not None
    return Model(run)


def train_seeds(*data: Data, seeds: int, **keywords: Any) -> tuple[list[Model], dict[str, Any]]:
    """Train with several seeds, as `figlang train --seeds` does.

    Args:
        *data, **keywords: As for `train`. `seed` is the first one, and `out` holds a run for each.
        seeds: How many.

    Returns:
        The models, and their validation `scores` with the `metric`, `mean` and
        `standard_deviation`. Of several heads, those are by label column.

    Example:
        >>> models, scores = train_seeds(task="demo", recipe="linear", seeds=2)
        >>> len(models), scores["metric"]
        (2, 'macro_f1')
    """
    runs = train_each(requests_for(_request(*data, **keywords), seeds))
    return list(map(Model, runs)), nested(summary(runs))


def _request(*data: Data, **keywords: Any) -> Request:
    request = training_request(*data, **keywords)
    if request.execution.multi_worker:
        raise InputError("On a cluster, train with the figlang command.")
    return request
