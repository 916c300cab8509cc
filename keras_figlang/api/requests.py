"""From keywords to requests. The commands hand over their flags under the same names."""

from dataclasses import replace
from typing import Any

from keras_figlang.api.inputs import Data, Reading, StrPath, optional_path
from keras_figlang.data.files.sources import DataFile
from keras_figlang.errors import InputError
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.workflows.evaluation import EvaluationRequest
from keras_figlang.workflows.training import Request


def training_request(
    data: Data | None = None,
    *more_data: Data,
    dev: Data | None = None,
    task: str | None = None,
    recipe: Recipe | StrPath | dict[str, Any] | None = None,
    out: StrPath | None = None,
    teacher: StrPath | None = None,
    start_from: StrPath | None = None,
    unlabelled: Data | None = None,
    limit: int | None = None,
    seed: int | None = None,
    data_dir: StrPath | None = None,
    calibrate: bool = True,
    strategy: str = Execution.strategy,
    precision: str = Execution.precision,
    accumulate: int = Execution.accumulate,
    checkpoint_seconds: float = Execution.checkpoint_seconds,
    **settings: Any,
) -> Request:
    if (limit is not None and limit < 1) or (seed or 0) < 0:
        raise InputError("limit must be 1 or more, and seed 0 or more.")
    reading, settings = Reading.split(settings)
    sources = reading.sources(data, dev, unlabelled, *more_data)
    return Request(
        task=task,
        data=sources[0],
        # Whether a further file has a header shows by comparing it with the first.
        more_data=[
            replace(each, no_header=False) if isinstance(each, DataFile) else each
            for each in filter(None, sources[3:])
        ],
        dev=sources[1],
        unlabelled=sources[2],
        columns=reading.columns,
        labels=reading.labels,
        recipe=recipe if isinstance(recipe, Recipe | dict | None) else str(recipe),
        overrides=settings,
        teacher=optional_path(teacher),
        start_from=optional_path(start_from),
        out=optional_path(out),
        limit=limit,
        seed=seed,
        data_dir=optional_path(data_dir),
        calibrate=calibrate,
        execution=Execution(strategy, accumulate, checkpoint_seconds, precision),
    )


def evaluation_request(
    data: Data | None = None,
    *,
    split: str | None = None,
    task: str | None = None,
    data_dir: StrPath | None = None,
    prevalence: Prevalence | None = None,
    include_trained: bool = False,
    answer: StrPath | None = None,
    report: StrPath | None = None,
    by: str | None = None,
    **reading: Any,
) -> EvaluationRequest:
    how = Reading.of(reading)
    return EvaluationRequest(
        task=task,
        split=split and split.casefold(),
        data=how.sources(data)[0],
        columns=how.columns,
        data_dir=optional_path(data_dir),
        prevalence=prevalence,
        include_trained=include_trained,
        answer=optional_path(answer),
        report=optional_path(report),
        by=None if by is None else str(by),
    )


def rows_request(
    data: Data | None, data_dir: StrPath | None, reading: dict[str, Any]
) -> EvaluationRequest:
    """For the commands that read labelled rows, but have none of `evaluate`'s other flags."""
    Reading.of(reading)
    return evaluation_request(data, data_dir=data_dir, **reading)
