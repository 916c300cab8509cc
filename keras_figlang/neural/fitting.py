"""Fitting a `FineTune` recipe: from pretrained weights and raw rows to a finished stage."""

import math
from contextlib import closing

import keras

from keras_figlang.neural import failures
from keras_figlang.neural.curriculum import Curriculum
from keras_figlang.neural.devices import Devices, open_devices
from keras_figlang.neural.feed import Feed
from keras_figlang.neural.logs import Logs
from keras_figlang.neural.loop import Loop
from keras_figlang.neural.network import Network
from keras_figlang.neural.predictor import save_predictor
from keras_figlang.neural.preprocessing import Preprocessor
from keras_figlang.neural.pretrained import Pretrained
from keras_figlang.neural.recipe import FineTune
from keras_figlang.neural.steps import Steps
from keras_figlang.neural.trunk_states import TrunkStates
from keras_figlang.neural.weights import weights_digest
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage


def fit(recipe: FineTune, data: TrainingData, stage: Stage, execution: Execution) -> None:
    with failures.training(execution):
        devices = open_devices(execution)
        if not devices.from_chief(stage.finished):
            _fit(recipe, data, stage, execution, devices)


def _fit(
    recipe: FineTune, data: TrainingData, stage: Stage, execution: Execution, devices: Devices
) -> None:
    pretrained = Pretrained(recipe.encoder)
    settings = recipe.network(pretrained.config, data.target)
    keras.utils.set_random_seed(data.seed)
    with devices.building():
        network = Network(settings, static_shapes=devices.compiled)
    network.load_pretrained(pretrained)
    preprocessor = Preprocessor(pretrained.vocabulary, recipe.text, settings.views)
    curriculum = Curriculum(recipe, data, preprocessor)
    origin = weights_digest(network.pretrained_weights, settings) + curriculum.digest()
    devices.require_agreement(origin + recipe.model_dump_json(exclude={"encoder"}))

    model, states = network.whole, None
    # A TPU runs the trunk sooner than its host could read the states.
    if network.trunk and not devices.compiled:
        model, states = network.top, TrunkStates(network.trunk, settings)
        states.fill(curriculum.texts())

    encoder = {weight.path for weight in network.pretrained_weights}
    factors = [
        1.0 if w.path in encoder else recipe.head_rate_factor for w in model.trainable_weights
    ]
    steps = Steps(model, factors, devices, accumulate=execution.accumulate)
    feed = Feed(
        size=math.ceil(recipe.batch_size / steps.row_multiple) * steps.row_multiple,
        states=states,
        length=recipe.max_length if devices.compiled else None,
    )
    with closing(Logs(stage.logs if devices.is_chief else None)) as logs:
        logs.settings(recipe.model_dump() | {"seed": data.seed, "rows": len(data.train)})
        loop = Loop(
            recipe,
            model,
            curriculum,
            feed,
            steps,
            devices,
            logs,
            stage.scratch,
            execution.checkpoint_seconds,
        )
        progress = loop.run(origin)
    if devices.is_chief:
        training = {
            "best_epoch": progress.best.epoch,
            "history": [result.model_dump() for result in progress.history],
            "devices": devices.description,
        }
        save_predictor(stage, network, pretrained.vocabulary, recipe.text, training)
