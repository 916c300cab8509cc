"""This package's side of each comparison."""

import json
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.workload import BATCH_SIZE, MAX_LENGTH, TARGET, TURNS, Workload, serve
from keras_figlang.neural.runtime.startup import start_tensorflow

# As the command does, before anything imports TensorFlow.
start_tensorflow()

import keras
import numpy as np

from keras_figlang.cli.main import main
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.neural.specs.architecture import ARCHITECTURES
from keras_figlang.neural.specs.settings import NetworkSettings
from keras_figlang.neural.text.preprocessing import Preprocessor, TokenRow
from keras_figlang.neural.training.input_pipeline import InputPipeline
from keras_figlang.neural.training.planning import layer_operations, matrix_product_rate
from keras_figlang.neural.training.steps import Steps
from keras_figlang.neural.training.training_set import LabelledRows
from keras_figlang.recipes.sarcasm import BASE
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData


def _as_the_peer(workload: Workload) -> FineTune:
    """The model that transformers builds: every layer, and a dense head on the first token."""
    return FineTune(
        encoder=workload.encoder,
        train_layers="all",
        cleaning="none",
        turns=TURNS,
        max_length=MAX_LENGTH,
        pooling="cls",
        head_units=Pretrained(workload.encoder).config.width,
        batch_size=BATCH_SIZE,
    )


def _operations(model: keras.Model, settings: NetworkSettings, rows: Sequence[TokenRow]) -> float:
    """The matrix products of a pass forward, without padding or the positions that are skipped."""
    texts = [text for row in rows for text in row.values()]
    tokens = skipped = sum(len(text.ids) for text in texts)
    if not settings.architecture.pools_only:
        skipped = 0
    elif settings.pooling == "cls":
        skipped -= len(texts)
    else:
        skipped -= sum((text.roles == text.roles.max()).sum() for text in texts)
    layers = settings.encoder.layers - settings.frozen_layers
    recurrent = sum(np.prod(each.shape) for each in model.weights if "lstm" in each.path)
    return (layers * tokens - 0.75 * skipped) * layer_operations(
        settings.encoder
    ) + 2 * recurrent * tokens


def train(workload: Workload, arch: str | None = None) -> dict[str, float]:
    """One epoch, timed from the end of its first step. With `arch`, of the default recipe."""
    recipe = BASE.replace(arch=arch, encoder=workload.encoder) if arch else _as_the_peer(workload)
    pretrained, devices = Pretrained(workload.encoder), open_devices(Execution("cpu"))
    with devices.building():
        network = Network(recipe.network(pretrained.config, TARGET))
    network.load_pretrained(pretrained)
    preprocessor = Preprocessor(pretrained.vocabulary, recipe.text, network.settings.views)
    examples = workload.examples()
    training_set = LabelledRows(
        recipe.settings(TARGET), TrainingData(TARGET, examples, examples[:1], 0), preprocessor
    )
    rows, batches = training_set.epoch(0)
    states = TrunkStates(network.trunk, network.settings) if network.trunk else None
    if states:
        states.fill(text for row in rows for text in row.values())
    steps = Steps(
        network.top, training_set.loss, [1.0] * len(network.top.trainable_weights), devices
    )
    pipeline = InputPipeline(BATCH_SIZE, states)
    fed = steps.distribute(pipeline.dataset(rows, training_set.labels, batches))
    steps.train(fed, rate=recipe.learning_rate, step=0)
    started = time.perf_counter()
    for step in range(1, len(batches)):
        steps.train(fed, rate=recipe.learning_rate, step=step)
    seconds, timed = (
        time.perf_counter() - started,
        [rows[n] for batch in batches[1:] for n in batch],
    )
    operations = 3 * float(_operations(network.top, network.settings, timed)) / seconds
    return {
        "rows_a_second": len(timed) / seconds,
        "operations": operations,
        "share": operations / matrix_product_rate(devices.precision),
        "bfloat16": devices.precision != "float32",
    }


def whole_run(workload: Workload, recipe: str = "default") -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--recipe", recipe, "--encoder", workload.encoder, "--strategy", "cpu"]
        limit = ["--limit", str(workload.rows)] if workload.rows else []
        if code := main(["train", "--task", "reddit", "--out", folder, *flags, *limit]):
            raise SystemExit(code)
        history = json.loads(Path(folder, "model/stage.json").read_text())["training"]["history"]
    return {"macro_f1": max(epoch["validation_score"] for epoch in history)}


if __name__ == "__main__":
    small_run = partial(whole_run, recipe=str(Path(__file__).with_name("small_recipe.json")))
    architectures = {name: partial(train, arch=name) for name in ARCHITECTURES}
    serve({"train": train, "whole_run": whole_run, "small_run": small_run} | architectures)
