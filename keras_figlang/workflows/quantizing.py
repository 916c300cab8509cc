"""Giving a finished run its int8 form, if that answers as float32 does."""

import logging
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.shared_network import NetworkHead, sharing_networks
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import release_memory, start_tensorflow
from keras_figlang.neural.specs.records import Int8Form, Members, ensemble_key, in_ensembles
from keras_figlang.recipes.loading import in_int8, load_heads
from keras_figlang.runs.arrays import open_arrays, require_intact, write_arrays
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
    _discard_if_damaged(run)
    stage = run.quantization.stage
    if stage.finished or run.record.format_version < 3 or run.has_tf_hub_encoder:
        return
    heads = _exact_heads(run)
    encoders = [each.settings.encoder for members, _ in _ensembles(heads) for _, each in members]
    if all(encoder.width < MIN_WIDTH for encoder in encoders):
        return
    start_tensorflow()
    from keras_figlang.neural.inference.litert import NotConvertible

    log.info("Converting to int8")
    try:
        statistics = _write_models(run, heads, _sample(data.train, _STATISTICS_ROWS))
        write_arrays(run.quantization.statistics, statistics.items())
        agreement = _agreement(run, heads, _checked_rows(data))
    # The second is from the interpreter.
    except (NotConvertible, RuntimeError) as error:
        _leave_in_float32(run, error)
        return
    if agreement.passes:
        log.info("It predicts in int8: %s.", agreement)
        stage.finish({"precision": "int8", "agreement": agreement.model_dump()})
    else:
        _leave_in_float32(run, agreement, agreement=agreement.model_dump())


def restore_models(run: Run) -> None:
    """For a copy that has only the statistics. In a new process, so that this one may yet fork."""
    if run.quantization.precision == "int8":
        command = [sys.executable, "-m", __name__, str(run.folder)]
        if subprocess.run(command, capture_output=True).returncode:
            _leave_in_float32(run, "its int8 form could not be made again")


def stored_statistics(run: Run, members: Members) -> dict[str, np.ndarray]:
    prefix = f"{ensemble_key(members)}:"
    with open_arrays(run.quantization.statistics) as arrays:
        return {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }


def require_whole(run: Run) -> None:
    if run.quantization.precision == "int8":
        require_intact(run.quantization.statistics)
        require_intact(run.quantization.models)


def _exact_heads(run: Run) -> Heads:
    return load_heads(run.with_precision("float32"))


def _discard_if_damaged(run: Run) -> None:
    try:
        require_whole(run)
    except InputError:
        log.warning("%s is damaged, and will be written again.", run.quantization.stage.folder)
        shutil.rmtree(run.quantization.stage.folder)


def _leave_in_float32(run: Run, cause: object, **record: Any) -> None:
    log.info("It predicts in float32: %s.", cause)
    shutil.rmtree(run.quantization.stage.folder, ignore_errors=True)
    run.quantization.stage.finish({"precision": "float32"} | record)


def _ensembles(heads: Heads) -> list[tuple[Members, Sequence[Target]]]:
    """The networks as they predict together, and the targets of their outputs."""
    found: dict[str, tuple[Members, Sequence[Target]]] = {}
    for predictor in heads.predictors.values():
        for members in in_ensembles(predictor.members_by_class.get(StoredNetwork, [])):
            found[ensemble_key(members)] = members, [predictor.target]
        for _, head in predictor.members_by_class.get(NetworkHead, []):
            found[head.network.name] = [(1.0, head.network)], head.targets
    return list(found.values())


def _write_models(run: Run, heads: Heads, rows: Sequence[Example] | None) -> dict[str, np.ndarray]:
    """With the statistics of `rows`, or the stored ones. One ensemble is in memory at a time."""
    from keras_figlang.neural.inference.litert import convert_members

    statistics: dict[str, np.ndarray] = {}

    def converted() -> Iterator[tuple[str, Any]]:
        for members, targets in _ensembles(heads):
            key = ensemble_key(members)
            content, found = convert_members(
                members, targets, rows or stored_statistics(run, members)
            )
            statistics.update({f"{key}:{name}": each for name, each in found.items()})
            yield key, np.frombuffer(content, np.uint8)

    write_arrays(run.quantization.models, converted())
    return statistics


def _agreement(run: Run, heads: Heads, rows: Sequence[Example]) -> Agreement:
    release_memory()
    form = Int8Form(run.quantization.models, beside_gpu=True)
    converted = {name: in_int8(each, form) for name, each in heads.predictors.items()}
    in_8_bits = Heads(sharing_networks(converted)).predict(rows)
    return Agreement.of(heads, heads.predict(rows), in_8_bits)


def _checked_rows(data: TrainingData) -> list[Example]:
    """Held-out rows. Where they are too few to show a fault, training rows make up the number."""
    rows = _sample(data.validation, _MOST_CHECKED_ROWS)
    return rows + _sample(data.train, max(_LEAST_CHECKED_ROWS - len(rows), 0), seed=1)


def _sample(rows: Sequence[Example], most: int, seed: int = 0) -> list[Example]:
    return random.Random(seed).sample(rows, min(most, len(rows)))


if __name__ == "__main__":
    start_tensorflow()
    fetched = Run.open(Path(sys.argv[1]))
    _write_models(fetched, _exact_heads(fetched), rows=None)
