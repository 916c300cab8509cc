"""Training from a program."""

from typing import Any

from keras_figlang.api.inputs import Data, Reading, StrPath
from keras_figlang.api.model import Model, optional_path
from keras_figlang.errors import InputError
from keras_figlang.runs.execution import PRECISIONS, STRATEGIES, Execution
from keras_figlang.workflows.training import Request, Training


def train(
    data: Data | None = None,
    *,
    dev: Data | None = None,
    task: str | None = None,
    recipe: StrPath | dict[str, Any] | None = None,
    out: StrPath | None = None,
    teacher: StrPath | Model | None = None,
    unlabelled: Data | None = None,
    limit: int | None = None,
    seed: int | None = None,
    data_dir: StrPath | None = None,
    calibrate: bool = True,
    strategy: str = Execution.strategy,
    precision: str = Execution.precision,
    accumulate: int = Execution.accumulate,
    **settings: Any,
) -> Model:
    """Train or resume a run, as `figlang train` does with flags of the same names.

    `data` is a file, a DataFrame, or dicts or Conversations with labels. `recipe` may also be a
    dict. `settings`, such as `epochs=3` or `folds=5`, replace the recipe's own. The rest,
    such as `text_column="body"` or `positive="irony"`, say how to read the data.
    """
    reading, settings = Reading.split(settings)
    _require_one_of(
        strategy=(strategy, STRATEGIES),
        precision=(precision, PRECISIONS),
    )
    if min(accumulate, 1 if limit is None else limit) < 1 or (seed or 0) < 0:
        raise InputError("limit and accumulate must be 1 or more, and seed 0 or more.")
    execution = Execution(strategy, accumulate, precision=precision)
    if execution.multi_worker:
        raise InputError("On a cluster, train with the figlang command.")
    request = Request(
        task=task,
        data=None if data is None else reading.source(data),
        dev=None if dev is None else reading.source(dev),
        columns=reading.columns,
        labels=reading.labels,
        unlabelled=None if unlabelled is None else reading.source(unlabelled),
        recipe=recipe if isinstance(recipe, dict | None) else str(recipe),
        overrides=settings,
        teacher=teacher.folder if isinstance(teacher, Model) else optional_path(teacher),
        out=optional_path(out),
        limit=limit,
        seed=seed,
        data_dir=optional_path(data_dir),
        calibrate=calibrate,
        execution=execution,
    )
    run = Training(request).run()
    assert run is not None
    return Model(run)


def _require_one_of(**arguments: tuple[Any, tuple[Any, ...]]) -> None:
    for name, (value, choices) in arguments.items():
        if value not in choices:
            raise InputError(f"{name} cannot be {value!r}. Choose from {choices}.")
