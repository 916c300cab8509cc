"""This package's side of each comparison."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.workload import BATCH_SIZE, MAX_LENGTH, TARGET, TURNS, Workload, serve
from keras_figlang.neural.runtime.startup import start_tensorflow

# As the command does, before anything imports TensorFlow.
start_tensorflow()

from keras_figlang.cli.main import main
from keras_figlang.neural.inference.ensembles import SharedTrunkEnsemble
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.neural.training.input_pipeline import InputPipeline
from keras_figlang.neural.training.planning import layer_operations, matrix_product_rate
from keras_figlang.neural.training.steps import Steps
from keras_figlang.neural.training.training_set import LabelledRows
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData


def _as_the_peer(workload: Workload) -> tuple[FineTune, Network, Preprocessor]:
    """The model that transformers builds: every layer, and a dense head on the first token."""
    pretrained = Pretrained(workload.encoder)
    recipe = FineTune(
        encoder=workload.encoder,
        train_layers="all",
        cleaning="none",
        turns=TURNS,
        max_length=MAX_LENGTH,
        pooling="cls",
        head_units=pretrained.config.width,
        batch_size=BATCH_SIZE,
    )
    network = Network(recipe.network(pretrained.config, TARGET))
    network.load_pretrained(pretrained)
    return recipe, network, Preprocessor(pretrained.vocabulary, recipe.text, network.settings.views)


def _figures(network: Network, rows: list, seconds: float, passes: int) -> dict[str, float]:
    encoder, precision = network.settings.encoder, network.whole.dtype_policy.name
    tokens = sum(len(row["conversation"].ids) for row in rows)
    # The last layer does three quarters of its work for the first token alone.
    operations = passes * tokens * (encoder.layers - 0.75) * layer_operations(encoder)
    return {
        "rows_a_second": len(rows) / seconds,
        "share": operations / seconds / matrix_product_rate(precision),
        "bfloat16": precision != "float32",
    }


def train(workload: Workload, precision: str = "auto") -> dict[str, float]:
    """One epoch, timed from the end of its first step."""
    devices = open_devices(Execution("cpu", precision=precision))
    with devices.building():
        recipe, network, preprocessor = _as_the_peer(workload)
    examples = workload.examples()
    training_set = LabelledRows(
        recipe.settings(TARGET), TrainingData(TARGET, examples, examples[:1], 0), preprocessor
    )
    factors = [1.0] * len(network.whole.trainable_weights)
    steps = Steps(network.whole, training_set.loss, factors, devices)
    rows, batches = training_set.epoch(0)
    fed = steps.distribute(InputPipeline(BATCH_SIZE).dataset(rows, training_set.labels, batches))
    steps.train(fed, rate=recipe.learning_rate, step=0)
    started = time.perf_counter()
    for step in range(1, len(batches)):
        steps.train(fed, rate=recipe.learning_rate, step=step)
    seconds = time.perf_counter() - started
    return _figures(network, [rows[n] for batch in batches[1:] for n in batch], seconds, passes=3)


def predict(workload: Workload) -> dict[str, float]:
    recipe, network, preprocessor = _as_the_peer(workload)
    vocabulary, examples = Pretrained(workload.encoder).vocabulary, workload.examples()
    predictor = SharedTrunkEnsemble([(1.0, network)], vocabulary, recipe.text, [TARGET])
    predictor.predict(examples[:BATCH_SIZE])
    started = time.perf_counter()
    predictor.predict(examples)
    seconds = time.perf_counter() - started
    return _figures(network, preprocessor.rows(examples), seconds, passes=1)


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
    serve(
        {
            "train": train,
            "train_float32": partial(train, precision="float32"),
            "predict": predict,
            "whole_run": whole_run,
            "small_run": small_run,
        }
    )
