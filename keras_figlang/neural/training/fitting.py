"""Fitting a neural recipe: from pretrained weights and raw rows to a finished stage."""

import gc
import logging

import keras

from keras_figlang.data.examples import fingerprint
from keras_figlang.neural.models.masked_lm import MaskedNetwork, MaskedRows
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.storage import save_network
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.models.weights import save_weights, weights_digest
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime import failures
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.neural.training.trainer import open_trainer
from keras_figlang.neural.training.training_set import LabelledRows
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

log = logging.getLogger(__name__)


def fit(
    recipe: FineTune,
    data: TrainingData,
    stage: Stage,
    execution: Execution,
    adaptation: Adapt | None = None,
) -> None:
    with failures.training(execution):
        devices = open_devices(execution)
        if devices.from_chief(stage.finished):
            return
        settings = recipe.model_dump_json(exclude={"encoder"})
        rows = fingerprint([*data.train, *data.validation, *data.unlabelled])
        devices.require_agreement(f"{settings} {rows} {data.seed} {execution.accumulate}")
        adapted = None
        if adaptation:
            texts = adaptation.texts(data)
            # In the run's scratch folder, where other stages find it until the run ends.
            folder = stage.root.scratch / f"adapted-{adaptation.key(texts)}"
            adapted = Stage(folder, stage.logs / "adaptation")
            if not devices.from_chief(adapted.finished):
                _adapt(adaptation.masking(data.target), texts, adapted, execution)
        _fine_tune(recipe, data, stage, execution, adapted)


def _begin(seed: int) -> None:
    # An earlier stage's networks hold themselves alive through cycles.
    gc.collect()
    keras.utils.set_random_seed(seed)


def _adapt(recipe: FineTune, texts: TrainingData, stage: Stage, execution: Execution) -> None:
    devices, pretrained = open_devices(execution), Pretrained(recipe.encoder)
    settings = recipe.network(pretrained.config, texts.target)
    _begin(texts.seed)
    with devices.building():
        network = MaskedNetwork(settings, static_shapes=devices.compiled)
    network.load_pretrained(pretrained)
    training_set = MaskedRows(recipe, texts.train, texts.validation, pretrained, texts.seed)
    with open_trainer(network.model, training_set, stage, execution) as trainer:
        before, _ = trainer.validate()
        log.info("Adapting to %d texts. Validation: loss %.4f", len(texts.train), before)
        training = trainer.run(weights_digest(network.model.weights, settings))
    if devices.is_chief:
        save_weights(stage.folder / WEIGHTS_FILE, (weight for _, weight in network.top.weights()))
        stage.finish({"texts": len(texts.train), "validation_loss_before": before} | training)


def _fine_tune(
    recipe: FineTune, data: TrainingData, stage: Stage, execution: Execution, adapted: Stage | None
) -> None:
    devices, pretrained = open_devices(execution), Pretrained(recipe.encoder)
    settings = recipe.network(pretrained.config, data.target)
    _begin(data.seed)
    with devices.building():
        network = Network(
            settings, static_shapes=devices.compiled, saved_model=pretrained.saved_model
        )
    network.load_pretrained(pretrained)
    if adapted:
        if devices.is_chief:
            network.load_adapted(adapted.folder / WEIGHTS_FILE)
        devices.copy_from_chief([weight.value for weight in network.top.trainable_weights])
    preprocessor = Preprocessor(pretrained.vocabulary, recipe.text, settings.views)
    training_set = LabelledRows(recipe, data, preprocessor)
    training_set.start_bias(network.top)

    model, states = network.whole, None
    # A TPU runs the trunk sooner than its host could read the states.
    if network.trunk and not devices.compiled:
        model, states = network.top, TrunkStates(network.trunk, settings)
        states.fill(training_set.texts())

    encoder = {weight.path for weight in network.pretrained_weights}
    new = {weight.path for weight in model.trainable_weights} - encoder
    with open_trainer(
        model, training_set, stage, execution, new_weights=new, states=states
    ) as trainer:
        training = trainer.run(weights_digest(network.pretrained_weights, settings))
    if devices.is_chief:
        record = {"training": training} | ({"adaptation": adapted.manifest()} if adapted else {})
        save_network(stage, network, pretrained.vocabulary, recipe.text, record)
