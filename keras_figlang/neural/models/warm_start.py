"""Starting a network from all that a finished run has learnt."""

from collections.abc import Iterable, Mapping

import keras
import numpy as np

from keras_figlang.data.targets import Score, Target
from keras_figlang.errors import InputError
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.trained_run import TrainedRun


def warm_start(network: Network, start: TrainedRun, targets: Mapping[str, Target]) -> bool:
    """After `load_pretrained`. Returns whether the network now gives all of the run's outputs."""
    encoder = {weight.path for weight in network.pretrained_weights}
    _load_trained_encoders(network, start, encoder)
    kept = start.kept_outputs(network.settings, targets)
    above = [weight for weight in network.top.weights if weight.path not in encoder]
    # Only the usual head has a column for each label.
    in_order = all(new == old for new, old in kept.items())
    if not kept or not (in_order or network.top.operations[-1].name == "head"):
        return False
    for weight in above:
        array = start.stored(weight.path)
        if array is not None and weight.path.startswith("head/"):
            array = _by_label(weight, array, kept, start.targets.values(), targets.values())
        if array is not None and array.shape == tuple(weight.shape):
            weight.assign(array)
    return len(kept) == sum(target.outputs for target in targets.values())


def _load_trained_encoders(network: Network, start: TrainedRun, paths: set[str]) -> None:
    """Each of two encoders gets its own weights, and a TensorFlow Hub encoder its trained ones."""
    own, hub = start.network.settings, network.settings.encoder.tf_hub
    if hub and own.train_layers == "all" and network.settings.train_layers == 0:
        raise InputError(
            f"{start.run.name} has trained a TensorFlow Hub encoder, which cannot be frozen "
            "again. Use --train-layers all."
        )
    for weight in network.top.weights:
        if weight.path in paths:
            array = start.stored(weight.path)
            if array is None and hub:
                array = start.stored(weight.path[weight.path.index("_hub/") :])
            if array is not None:
                weight.assign(array)


def _by_label(
    weight: keras.Variable,
    array: np.ndarray,
    kept: dict[int, int],
    old: Iterable[Target],
    new: Iterable[Target],
) -> np.ndarray:
    scale = _spreads(old)[list(kept.values())] / _spreads(new)[list(kept)]
    columns = np.array(weight.numpy())
    columns[..., list(kept)] = scale * array[..., list(kept.values())]
    return columns


def _spreads(targets: Iterable[Target]) -> np.ndarray:
    """The unit of each logit."""
    return np.array(
        [t.spread if isinstance(t, Score) else 1 for t in targets for _ in range(t.outputs)]
    )
