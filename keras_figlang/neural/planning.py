"""What a `FineTune` recipe will do, and how long it will take on this machine."""

import time

import tensorflow as tf

from keras_figlang.data.splits import stratified_sample
from keras_figlang.neural.devices import open_devices
from keras_figlang.neural.preprocessing import Preprocessor
from keras_figlang.neural.recipe import FineTune
from keras_figlang.neural.settings import EncoderConfig, NetworkSettings
from keras_figlang.neural.vocabulary import Vocabulary
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Plan, TrainingData
from keras_figlang.runs.state_cache import StateCache

_SAMPLE_ROWS = 512
# The share of the bare matrix-product rate that a whole run reaches, padding included.
_EFFICIENCY = {"float32": 0.65, "mixed_bfloat16": 0.45}
# Loading, tracing and exporting.
_FIXED_SECONDS = 30


def plan(
    recipe: FineTune,
    network: NetworkSettings,
    vocabulary: Vocabulary,
    data: TrainingData,
    execution: Execution,
) -> Plan:
    cache = StateCache()
    devices = open_devices(execution)
    sample = Preprocessor(vocabulary, recipe.text, network.views).rows(
        stratified_sample(data.train, _SAMPLE_ROWS, seed=0)
    )
    row_tokens = sum(len(tokens.ids) for row in sample for tokens in row.values()) / len(sample)
    train, validation = row_tokens * len(data.train), row_tokens * len(data.validation)

    encoder, trunk = network.encoder, network.trunk_layers or 0
    # A frozen layer runs once. A trained one costs three passes an epoch, forward and back.
    layer_passes = trunk * (train + validation)
    layer_passes += (encoder.layers - trunk) * recipe.epochs * (3 * train + validation)
    rate = (
        matrix_product_rate(devices.precision) * devices.replicas * _EFFICIENCY[devices.precision]
    )

    trained = (
        f"all {encoder.layers} layers and the embeddings trained"
        if network.train_layers == "all"
        else f"{encoder.layers} layers kept, the top {network.train_layers} trained"
    )
    details = {
        "Model": f"{recipe.arch} on {recipe.encoder}: {trained}",
        "Text": f"context turns: {recipe.turns}; at most {recipe.max_length} tokens an input, "
        f"{row_tokens:.0f} a row on average; cleaning: {recipe.cleaning}",
        "Training": f"epochs: {recipe.epochs}; batch size: {recipe.batch_size}; "
        f"learning rate: {recipe.learning_rate:g}",
        "Device": devices.description,
    }
    if network.trunk_layers is not None and not devices.compiled:
        gigabytes = (train + validation) * encoder.width * 2 / 1e9
        details["Cache"] = f"{gigabytes:.2f} GB of frozen states in {cache.folder}"
    return Plan(details, seconds=_FIXED_SECONDS + layer_passes * layer_operations(encoder) / rate)


def layer_operations(encoder: EncoderConfig) -> int:
    """Floating-point operations in one layer's dense products, for one token."""
    return 2 * encoder.width * (4 * encoder.width + 2 * encoder.feedforward_width)


def matrix_product_rate(precision: str) -> float:
    """Floating-point operations a second on the default device, at a Transformer's shapes."""
    dtype = precision.removeprefix("mixed_")
    left, right = tf.ones([1024, 768], dtype), tf.ones([768, 3072], dtype)
    seconds = []
    for _ in range(15):
        started = time.perf_counter()
        tf.matmul(left, right)[0, 0].numpy()
        seconds.append(time.perf_counter() - started)
    return 2 * 1024 * 768 * 3072 / min(seconds)
