"""Giving a finished run its int8 form, if that answers as float32 does."""

import logging
import random
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.shared_network import NetworkHead, sharing_networks
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.records import Members, ensemble_key, in_ensembles
from keras_figlang.recipes.loading import in_int8, load_heads
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.quantization import Agreement
from keras_figlang.runs.run import Run

log = logging.getLogger(__name__)

# A narrower encoder spends its time elsewhere than in matrix products.
MIN_WIDTH = 128
_STATISTICS_ROWS = 48
_LEAST_CHECKED_ROWS, _MOST_CHECKED_ROWS = 100, 500


def quantize(run: Run, data: TrainingData) -> None:
    """Skipped if an earlier attempt got through it. Formats 1 and 2 predict as they did."""
    stage, heads = run.quantization.stage, load_heads(run.with_precision("float32"))
    if stage.finished:
        return _mend(run)
    encoders = [each.settings.encoder for members, _ in _ensembles(heads) for _, each in members]
    widest = max((encoder.width for encoder in encoders), default=0)
    if run.record.format_version < 3 or widest < MIN_WIDTH or run.has_tf_hub_encoder:
        return None
    start_tensorflow()
    from keras_figlang.neural.inference.litert import NotConvertible

    log.info("Converting to int8")
    try:
        _write_models(run, _sample(data.train, _STATISTICS_ROWS))
        agreement = _agreement(run, heads, _checked_rows(data))
    # The second is from the interpreter.
    except (NotConvertible, RuntimeError):
        log.info("It predicts in float32, since LiteRT lacks an operation that it uses.")
        shutil.rmtree(stage.folder, ignore_errors=True)
        return stage.finish({"precision": "float32"})
    precision = "int8" if agreement.passes else "float32"
    log.info("It predicts in %s: %s.", precision, agreement)
    if not agreement.passes:
        shutil.rmtree(stage.folder)
    return stage.finish({"precision": precision, "agreement": agreement.model_dump()})


def restore_models(run: Run) -> None:
    """From the stored statistics, for a copy of the run that has only those."""
    if run.quantization.precision == "int8":
        start_tensorflow()
        _write_models(run, rows=None)


def stored_statistics(run: Run, members: Members) -> dict[str, np.ndarray]:
    prefix = f"{ensemble_key(members)}:"
    with open_arrays(run.quantization.statistics) as arrays:
        return {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }


def _mend(run: Run) -> None:
    try:
        if run.precision == "int8":
            with open_arrays(run.quantization.models) as arrays:
                dict(arrays)
    except InputError:
        log.warning("%s is damaged, and will be written again.", run.quantization.models)
        restore_models(run)


def _ensembles(heads: Heads) -> list[tuple[Members, Sequence[Target]]]:
    """The networks as they predict together, and the targets of their outputs."""
    found: dict[str, tuple[Members, Sequence[Target]]] = {}
    for predictor in heads.predictors.values():
        for members in in_ensembles(predictor.members_by_class.get(StoredNetwork, [])):
            found[ensemble_key(members)] = members, [predictor.target]
        for _, head in predictor.members_by_class.get(NetworkHead, []):
            found[head.network.name] = [(1.0, head.network)], head.targets
    return list(found.values())


def _write_models(run: Run, rows: Sequence[Example] | None) -> None:
    """`rows` give the statistics. One ensemble is in memory at a time."""
    from keras_figlang.neural.inference.litert import convert_members

    statistics: dict[str, np.ndarray] = {}

    def converted() -> Iterator[tuple[str, Any]]:
        for members, targets in _ensembles(load_heads(run.with_precision("float32"))):
            key = ensemble_key(members)
            content, found = convert_members(
                members, targets, rows or stored_statistics(run, members)
            )
            statistics.update({f"{key}:{name}": each for name, each in found.items()})
            yield key, np.frombuffer(content, np.uint8)

    write_arrays(run.quantization.models, converted())
    write_arrays(run.quantization.statistics, statistics.items())


def _agreement(run: Run, heads: Heads, rows: Sequence[Example]) -> Agreement:
    from keras_figlang.neural.inference.runtimes import on_cpu

    models = run.quantization.models
    with on_cpu():
        converted = {
            name: in_int8(each, models) for name, each in load_heads(run).predictors.items()
        }
        in_8_bits = Heads(sharing_networks(converted)).predict(rows)
    return Agreement.of(heads, heads.predict(rows), in_8_bits)


def _checked_rows(data: TrainingData) -> list[Example]:
    """Held-out rows. Where they are too few to show a fault, training rows make up the number."""
    rows = _sample(data.validation, _MOST_CHECKED_ROWS)
    return rows + _sample(data.train, max(_LEAST_CHECKED_ROWS - len(rows), 0), seed=1)


def _sample(rows: Sequence[Example], most: int, seed: int = 0) -> list[Example]:
    return random.Random(seed).sample(rows, min(most, len(rows)))
