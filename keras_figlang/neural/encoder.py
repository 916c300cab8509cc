"""An encoder in two parts: a frozen trunk, and tops that are trained."""

from collections.abc import Iterator

import keras

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained import Pretrained
from keras_figlang.neural.settings import NetworkSettings
from keras_figlang.neural.transformer import Block, Embeddings, Tensor


class EncoderPart:
    """Consecutive layers of an encoder, by their depth in it. `None` is the embeddings."""

    def __init__(self, name: str, settings: NetworkSettings, depths: list[int | None]) -> None:
        self.layers: dict[int | None, keras.Layer] = {}
        for depth in depths:
            if depth is None:
                trained = settings.train_layers == "all"
                layer = Embeddings(settings.encoder, name=f"{name}_embeddings", trainable=trained)
            else:
                trained = depth >= settings.frozen_layers
                layer = Block(settings.encoder, name=f"{name}_layer_{depth}", trainable=trained)
            # Again, since the constructor's argument does not reach the sublayers.
            layer.trainable = trained
            self.layers[depth] = layer

    def __call__(self, tokens: Tensor, roles: Tensor) -> list[Tensor]:
        """`tokens`, which are ids or the states below, and then each layer's output."""
        states = [tokens]
        for layer in self.layers.values():
            states.append(layer(states[-1], roles))
        return states

    def load(self, pretrained: Pretrained) -> None:
        for depth, variable in self.weights():
            *_, module, parameter = variable.path.split("/")
            weight = pretrained.weight(depth, module, parameter)
            if weight.shape != tuple(variable.shape):
                raise InputError(f"The weights of {pretrained.name} do not fit its config.json.")
            variable.assign(weight)

    def weights(self) -> Iterator[tuple[int | None, keras.Variable]]:
        for depth, layer in self.layers.items():
            for variable in layer.weights:
                yield depth, variable


def build_trunk(settings: NetworkSettings) -> EncoderPart | None:
    if settings.trunk_layers is None:
        return None
    return EncoderPart("trunk", settings, [None, *range(settings.trunk_layers)])


def build_top(name: str, settings: NetworkSettings) -> EncoderPart:
    above_trunk = range(settings.trunk_layers or 0, settings.encoder.layers)
    embeddings = [None] if settings.trunk_layers is None else []
    return EncoderPart(name, settings, [*embeddings, *above_trunk])
