"""An encoder in two parts: a frozen trunk, and tops that are trained."""

from collections.abc import Iterator

import keras

from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.bert import BertLayer, Embeddings, Positions
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.specs.settings import NetworkSettings, Tensor

_NO_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0}


class LayerStack:
    """Consecutive layers of an encoder, by their depth in it. `None` is the embeddings."""

    def __init__(
        self, name: str, settings: NetworkSettings, wanted: dict[int | None, Positions]
    ) -> None:
        self.layers: dict[int | None, keras.Layer] = {}
        for depth, positions in wanted.items():
            trained = settings.trains(depth)
            # A frozen layer has no dropout, so that its output can be cached.
            config = settings.encoder.model_copy(update={} if trained else _NO_DROPOUT)
            layer = (
                Embeddings(config, name=f"{name}_embeddings")
                if depth is None
                else BertLayer(config, positions, name=f"{name}_layer_{depth}")
            )
            # Not as a constructor argument, which would leave the sublayers trainable.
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


def build_trunk(settings: NetworkSettings, *, static_shapes: bool) -> LayerStack | None:
    if settings.trunk_layers is None:
        return None
    positions: Positions = "all" if static_shapes else "tokens"
    return LayerStack(
        "trunk", settings, dict.fromkeys([None, *range(settings.trunk_layers)], positions)
    )


def build_top(
    name: str, settings: NetworkSettings, *, static_shapes: bool, pooled: bool
) -> LayerStack:
    embeddings = [None] if settings.trunk_layers is None else []
    depths = [*embeddings, *range(settings.trunk_layers or 0, settings.encoder.layers)]
    wanted: dict[int | None, Positions] = dict.fromkeys(
        depths, "all" if static_shapes else "tokens"
    )
    # A head that pools reads only some positions of the last layer.
    if depths and pooled and not static_shapes:
        wanted[depths[-1]] = settings.pooling
    return LayerStack(name, settings, wanted)
