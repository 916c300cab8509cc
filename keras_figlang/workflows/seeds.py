"""The same training with several seeds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_figlang.data.metrics import NAMES, format_metric, measure
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.wording import aligned, printable
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.workflows.training import Request, Training
from keras_figlang.workflows.validation_outputs import stored_validation

log = logging.getLogger(__name__)

MAX_SEEDS = 100


def requests_for(request: Request, count: int) -> list[Request]:
    if not 2 <= count <= MAX_SEEDS:
        raise InputError(f"seeds must be from 2 to {MAX_SEEDS}.")
    sources = (request.data, *request.more_data, request.dev, request.unlabelled)
    if any(getattr(source, "path", True) is None for source in sources):
        raise InputError(
            "Each seed reads the data again, so --seeds needs files, not standard input."
        )
    if request.out and (request.out / RECORD_FILE).exists():
        raise InputError(f"{request.out} is a run. With --seeds, --out names a folder of runs.")
    seeds = range(request.seed or 0, (request.seed or 0) + count)
    return [
        replace(request, seed=seed, out=request.out and request.out / f"seed-{seed}")
        for seed in seeds
    ]


def train_each(requests: Sequence[Request]) -> list[Run]:
    """A cluster's other workers get none."""
    runs = []
    for request in requests:
        log.info("Seed %d", request.seed)
        runs.append(Training(request).run())
    return list(filter(None, runs))


def summary(runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    """By head: the runs' validation scores, with their mean and standard deviation."""
    found = {}
    for name, first in runs[0].heads.items():
        target, heads = first.settings.target, [run.heads[name] for run in runs]
        stored = (stored_validation(head, load_predictor(head)) for head in heads)
        scores = [measure(target, each.gold, each.decided) for each in stored]
        spread = {
            "mean": float(np.mean(scores)),
            "standard_deviation": float(np.std(scores, ddof=1)),
        }
        found[name] = {"metric": target.metric, "scores": scores} | spread
    return found


def format_summary(runs: Sequence[Run]) -> str:
    columns = [["Run", *(printable(run.name) for run in runs), "Mean", "Standard deviation"]]
    columns.append(["Seed", *(str(run.settings.seed) for run in runs), "", ""])
    for name, each in summary(runs).items():
        figures = (*each["scores"], each["mean"], each["standard_deviation"])
        heading = f"{printable(name) or 'Validation'} {NAMES[each['metric']]}"
        columns.append([heading, *(format_metric(each["metric"], figure) for figure in figures)])
    return "\n".join(aligned(list(zip(*columns, strict=True))))
