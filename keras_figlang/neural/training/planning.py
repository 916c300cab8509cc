"""What training will do, and how long it will take on this machine."""

import functools
import time
from dataclasses import replace

import numpy as np
import tensorflow as tf

from keras_figlang.data.splits import stratified_sample
from keras_figlang.data.targets import Score
from keras_figlang.neural.models.masked_lm import MASKED_PERCENT
from keras_figlang.neural.pretrained.trained_run import TrainedRun, open_encoder
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.neural.specs.architecture import View
from keras_figlang.neural.specs.encoder_config import EncoderConfig
from keras_figlang.neural.specs.settings import FineTuneSettings, TextSettings
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import PlannedStage, TrainingData
from keras_figlang.runs.state_cache import StateCache

_SAMPLE_ROWS = 512
# The share of the bare matrix-product rate that a whole run reaches, padding included.
_EFFICIENCY = {"float32": 0.65, "mixed_bfloat16": 0.45}
# Loading, tracing and saving.
_FIXED_SECONDS = 20


def plan_fine_tuning(
    settings: FineTuneSettings, data: TrainingData, execution: Execution
) -> list[PlannedStage]:
    network, text = settings.network, settings.text
    cache, devices = StateCache(), open_devices(execution)
    row_tokens = _row_tokens(settings, data)
    train, validation = row_tokens * len(data.fitted_rows), row_tokens * len(data.validation)
    encoder, trunk = network.encoder, network.trunk_layers or 0
    layer_seconds = layer_operations(encoder) / _rate(execution)

    trained = (
        f"all {encoder.layers} layers and the embeddings trained"
        if network.train_layers == "all"
        else f"{encoder.layers} layers kept, the top {network.train_layers} trained"
    )
    details = {
        "Model": f"{network.arch} on {settings.encoder}: {trained}",
        "Text": f"context turns: {text.turns}; at most {text.max_length} tokens an input, "
        f"{row_tokens:.0f} a row on average; cleaning: {settings.hyperparameters['cleaning']}",
        "Training": settings.schedule,
        "Device": devices.description,
    }
    if isinstance(start := open_encoder(settings.encoder), TrainedRun):
        details["Model"] = f"{network.arch} from {start.run.name}: {trained}"
        details["Head"] = _head(start, settings, data)
    stages, cached = [], not (devices.compiled or settings.is_single_pass(data))
    if network.trunk_layers is not None and cached:
        gigabytes = (train + validation) * network.state_width * 2 / 1e9
        details["Cache"] = f"{gigabytes:.2f} GB of frozen states in {cache.folder}"
        rows = len(data.fitted_rows) + len(data.validation)
        seconds = trunk * (train + validation) * layer_seconds
        key = f"{settings.encoder} {trunk} {network.views} {text}"
        texts = frozenset((row.response, row.context) for row in (*data.train, *data.validation))
        work = f"run {trunk} frozen layers"
        stages.append(PlannedStage(work, rows, seconds, shared_key=key, shared_rows=texts))
    # A trained layer costs three passes an epoch, forward and back.
    passes = (encoder.layers - trunk) * settings.epochs * (3 * train + validation)
    passes += 0 if cached else trunk * settings.epochs * (train + validation)
    seconds = _FIXED_SECONDS + passes * layer_seconds
    return [
        *stages,
        PlannedStage(f"fine-tune {network.arch}", len(data.fitted_rows), seconds, details),
    ]


def plan_adaptation(
    settings: FineTuneSettings, texts: TrainingData, key: str, execution: Execution
) -> PlannedStage:
    network = settings.network
    encoder, trained = network.encoder, network.encoder.layers - network.frozen_layers
    # The projection on to the vocabulary runs forward and back, at the masked positions only.
    projection = 4 * encoder.width * encoder.vocabulary_size * MASKED_PERCENT / 100
    operations = (encoder.layers + 2 * trained) * layer_operations(encoder) + projection
    tokens = _row_tokens(settings, texts) * len(texts.train) * settings.epochs
    seconds = _FIXED_SECONDS + tokens * operations / _rate(execution)
    return PlannedStage("adapt to the text", len(texts.train), seconds, shared_key=key)


def _head(start: TrainedRun, settings: FineTuneSettings, data: TrainingData) -> str:
    kept = start.kept_outputs(settings.network, data.by_head)
    if not kept:
        return "new, since the labels or the architecture differ"
    (old, *others), target = start.targets.values(), data.target
    if others or data.heads or isinstance(old, Score) or isinstance(target, Score):
        return "kept"
    return "kept: " + ", ".join(f"{old.names[at]} as {target.names[n]}" for n, at in kept.items())


def _row_tokens(settings: FineTuneSettings, data: TrainingData) -> float:
    sample = stratified_sample(data.train, _SAMPLE_ROWS, seed=0)
    bare = np.random.default_rng(0).random(len(sample)) < settings.context_dropout
    sample = [
        replace(row, context=()) if drop else row for row, drop in zip(sample, bare, strict=True)
    ]
    rows = _preprocessor(settings.encoder, settings.text, settings.network.views).rows(sample)
    return sum(len(tokens.ids) for row in rows for tokens in row.values()) / len(rows)


# An ensemble asks for the same one many times.
@functools.lru_cache(2)
def _preprocessor(encoder: str, text: TextSettings, views: tuple[View, ...]) -> Preprocessor:
    return Preprocessor.of(open_encoder(encoder), text, views)


@functools.cache
def _rate(execution: Execution) -> float:
    devices = open_devices(execution)
    bare = matrix_product_rate(devices.precision)
    return bare * devices.replicas * _EFFICIENCY[devices.precision]


def layer_operations(encoder: EncoderConfig) -> int:
    """Floating-point operations in one layer's dense products, for one token."""
    feedforward = (3 if encoder.gated else 2) * encoder.feedforward_width
    return 2 * encoder.width * (4 * encoder.width + feedforward)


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
