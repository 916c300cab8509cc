"""An encoder in two parts: a frozen trunk, and tops that are trained."""

from collections.abc import Iterable

import keras

from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.transformer import Positions, TransformerLayer
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.family import FAMILIES
from keras_figlang.neural.specs.encoder_config import LayerKey
from keras_figlang.neural.specs.settings import NetworkSettings, Tensor

_NO_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0}


class LayerStack:
    """Consecutive layers of an encoder, of whose outputs the last `read` are read."""

    def __init__(self, layers: dict[LayerKey, keras.Layer], read: int = 1) -> None:
        self.layers, self._read = layers, read

    def __call__(self, tokens: Tensor, roles: Tensor) -> list[Tensor]:
        """`tokens`, which are ids or the states below, and then each layer's output."""
        states = [tokens]
        for key, layer in self.layers.items():
            if key == "final_norm":
                # Without it, ModernBERT's states reach 40,000, which would saturate an LSTM.
                states[-self._read :] = map(layer, states[-self._read :])
            else:
                states.append(layer(states[-1], roles))
        return states

    @property
    def weights(self) -> list[keras.Variable]:
        return [weight for layer in self.layers.values() for weight in layer.weights]

    def load(self, pretrained: Pretrained) -> None:
        for key, layer in self.layers.items():
            load_layer(layer, key, pretrained)


def load_layer(layer: keras.Layer, key: LayerKey, pretrained: Pretrained) -> None:
    for variable in layer.weights:
        module, _, parameter = variable.path.split(f"{layer.name}/", 1)[1].rpartition("/")
        weight = pretrained.weight(key, module, parameter)
        if weight.shape != tuple(variable.shape):
            raise InputError(f"The weights of {pretrained.name} do not fit its config.json.")
        variable.assign(weight)


class Encoder:
    """Makes the two parts from its family's layers."""

    def __init__(self, settings: NetworkSettings, *, static_shapes: bool = False) -> None:
        self._settings, self._static_shapes = settings, static_shapes
        self.family = FAMILIES.named(settings.encoder.family)

    def trunk(self) -> LayerStack | None:
        """None if everything is trained."""
        depth = self._settings.trunk_layers
        return None if depth is None else self._stack("trunk", ["embeddings", *range(depth)])

    def top(self, name: str, *, pools_only: bool = False) -> LayerStack:
        """With `pools_only`, its last layer skips the positions that pooling does not read."""
        first, end = self._settings.trunk_layers, self._settings.encoder.layers
        below: list[LayerKey] = ["embeddings"] if first is None else []
        last: Positions = self._settings.pooling if pools_only else "tokens"
        return self._stack(name, [*below, *range(first or 0, end), "final_norm"], last)

    def _stack(self, name: str, keys: Iterable[LayerKey], last: Positions = "tokens") -> LayerStack:
        layers = {key: layer for key in keys if (layer := self._layer(name, key)) is not None}
        for key, layer in layers.items():
            # Not as a constructor argument, which would leave the sublayers trainable.
            layer.trainable = self._settings.trains(key)
            if isinstance(layer, TransformerLayer) and not self._static_shapes:
                layer.positions = last if key == self._settings.encoder.layers - 1 else "tokens"
        return LayerStack(layers, self._settings.architecture.layers)

    def _layer(self, name: str, key: LayerKey) -> keras.Layer | None:
        # A frozen layer has no dropout, so that its output can be cached.
        config = self._settings.encoder.model_copy(
            update={} if self._settings.trains(key) else _NO_DROPOUT
        )
        if isinstance(key, int):
            return self.family.layer(config, key, f"{name}_layer_{key}")
        make = self.family.embeddings if key == "embeddings" else self.family.final_norm
        return make(config, f"{name}_{key}")
