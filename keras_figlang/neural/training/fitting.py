"""From plain settings and raw rows to a finished stage."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import keras
import numpy as np

from keras_figlang.data.examples import fingerprint
from keras_figlang.neural.models.masked_lm import MaskedNetwork
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.storage import (
    save_network,
    save_weights,
    weights_digest,
)
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.models.warm_start import warm_start
from keras_figlang.neural.models.word_network import build_convolution
from keras_figlang.neural.models.word_vectors import word_vectors, word_vocabulary
from keras_figlang.neural.pretrained.trained_run import TrainedRun, open_encoder
from keras_figlang.neural.pretrained.vocabulary import save_vocabulary
from keras_figlang.neural.runtime import failures
from keras_figlang.neural.runtime.devices import computing_in, open_devices
from keras_figlang.neural.runtime.startup import release_memory
from keras_figlang.neural.specs.settings import (
    ConvolutionSettings,
    FineTuneSettings,
    TrainingSettings,
)
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.neural.training.trainer import open_trainer
from keras_figlang.neural.training.training_set import LabelledRows, MaskedRows
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

log = logging.getLogger(__name__)

Fit = TypeVar("Fit", bound=Callable[..., None])


def is_finished(stage: Stage, execution: Execution) -> bool:
    """The same answer on every worker, though only the chief can read the run."""
    with failures.training(execution):
        return bool(open_devices(execution).from_chief(stage.finished))


def _stage(fit: Fit) -> Fit:
    """Skip a finished stage, check that the workers agree, and explain TensorFlow's errors."""

    @wraps(fit)
    def guarded(
        settings: TrainingSettings, data: TrainingData, stage: Stage, execution: Execution
    ) -> None:
        if is_finished(stage, execution):
            return
        rows = fingerprint([*data.train, *data.validation, *data.unlabelled])
        with failures.training(execution):
            open_devices(execution).require_agreement(
                f"{settings.common_to_workers} {rows} {data.seed} {execution.accumulate}"
            )
            fit(settings, data, stage, execution)

    return cast(Fit, guarded)


@contextmanager
def _building(seed: int, execution: Execution) -> Iterator[bool]:
    """The scope in which to make a model. Gives whether its shapes must be static."""
    release_memory()
    keras.utils.set_random_seed(seed)
    devices = open_devices(execution)
    with devices.building():
        yield devices.compiled


@_stage
def adapt(
    settings: FineTuneSettings, texts: TrainingData, stage: Stage, execution: Execution
) -> None:
    """Masked language modelling. The stage's weights can be `fine_tune`'s initial ones."""
    pretrained = open_encoder(settings.encoder)
    pretrained.require_mlm_head()
    with _building(texts.seed, execution) as static_shapes:
        network = MaskedNetwork(settings.network, static_shapes=static_shapes)
    network.load_pretrained(pretrained)
    rows = MaskedRows(settings, texts.train, texts.validation, pretrained, texts.seed)

    def finish(training: dict[str, Any]) -> None:
        save_weights(stage.folder / WEIGHTS_FILE, network.top.weights)
        stage.finish({"texts": len(texts.train), "validation_loss_before": before} | training)

    with open_trainer(network.model, rows, stage, execution) as trainer:
        before, _ = trainer.validate()
        log.info("Adapting to %d texts. Validation: loss %.4f", len(texts.train), before)
        trainer.run(weights_digest(network.model.weights, settings.network), finish)


@_stage
def fine_tune(
    settings: FineTuneSettings, data: TrainingData, stage: Stage, execution: Execution
) -> None:
    devices, pretrained = open_devices(execution), open_encoder(settings.encoder)
    with _building(data.seed, execution) as static_shapes:
        network = Network(settings.network, static_shapes=static_shapes, folder=pretrained.folder)
    network.load_pretrained(pretrained)
    if data.adaptation:
        if devices.is_chief:
            network.load_initial_weights(data.adaptation.folder / WEIGHTS_FILE)
        devices.copy_from_chief([weight.value for weight in network.top.trainable_weights])
    preprocessor = Preprocessor.of(pretrained, settings.text, settings.network.views)
    rows = LabelledRows(settings, data, preprocessor)
    rows.start_bias(network.top)
    has_learnt = isinstance(pretrained, TrainedRun) and warm_start(
        network, pretrained, data.by_head
    )

    model, states, single_pass = network.whole, None, settings.is_single_pass(data)
    # A TPU runs the trunk sooner than its host could read the states.
    if network.trunk and not (devices.compiled or single_pass):
        model, states = network.top, TrunkStates(network.trunk, settings.network)
        states.fill(rows.texts(), stage.scratch)

    def finish(training: dict[str, Any]) -> None:
        manifest = {"training": training, "single_pass": single_pass} | pretrained.provenance
        if data.adaptation:
            manifest["adaptation"] = data.adaptation.manifest()
        save_network(stage, network, pretrained.vocabulary, settings.text, manifest)

    above = network.layers_above
    head = {weight.path for weight in model.trainable_weights} - above.keys()
    with open_trainer(
        model, rows, stage, execution, head=head, layers_above=above, states=states
    ) as trainer:
        digest = weights_digest(network.pretrained_weights, settings.network)
        trainer.run(digest, finish, with_epoch_0=has_learnt)


@_stage
def train_convolution(
    settings: ConvolutionSettings, data: TrainingData, stage: Stage, execution: Execution
) -> None:
    encoder = open_encoder(settings.encoder) if settings.encoder else None
    size = settings.words if encoder else settings.words // 2
    vocabulary = word_vocabulary(data.fitted_rows, settings.text.rules, size, encoder)
    vectors = word_vectors(vocabulary, encoder, settings.width) if encoder else None
    words, width = len(vocabulary.tokens), settings.width if vectors is None else vectors.shape[1]
    with _building(data.seed, execution) as static_shapes, computing_in("float32"):
        model = build_convolution(settings, words, width, static_shapes=static_shapes)
    if vectors is not None:
        model.get_layer("words").embeddings.assign(vectors.astype(np.float16))
    rows = LabelledRows(settings, data, Preprocessor(vocabulary, settings.text, ["conversation"]))
    rows.start_bias(model)

    def finish(training: dict[str, Any]) -> None:
        save_vocabulary(stage.folder, vocabulary)
        save_weights(stage.folder / WEIGHTS_FILE, model.weights)
        manifest = {"training": training, "width": width, "text": settings.text.model_dump()}
        stage.finish(manifest | (encoder.provenance if encoder else {}))

    head = {weight.path for weight in model.get_layer("head").weights}
    with open_trainer(model, rows, stage, execution, head=head) as trainer:
        trainer.run(f"{settings.encoder} {words} {width}", finish)
