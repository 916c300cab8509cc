"""An architecture on an encoder, as Keras models that share their weights."""

from pathlib import Path

import keras

from keras_figlang.neural.encoders.encoder import LayerStack, build_top, build_trunk
from keras_figlang.neural.encoders.tf_hub import HubStack
from keras_figlang.neural.models.architectures import ARCHITECTURES
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.specs.settings import NetworkSettings, Tensor, View
from keras_figlang.runs.arrays import open_arrays

Stack = LayerStack | HubStack


class Network:
    """Three views of one graph, whose inputs are `{view}_tokens` and `{view}_roles`.

    - `whole` maps token ids to logits.
    - `trunk` maps [ids, roles] to the frozen layers' states. It is None if everything is trained.
    - `top` maps those states to logits. Without a trunk it is `whole`.

    With `trunk_of`, it uses that network's trunk in place of one of its own. `saved_model` is the
    folder of a sealed encoder.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        *,
        static_shapes: bool = False,
        trunk_of: "Network | None" = None,
        saved_model: Path | None = None,
    ) -> None:
        self.settings, self._static_shapes = settings, static_shapes
        self.saved_model = saved_model
        self._tops: dict[str, Stack] = {}
        self._trunk: Stack | None
        self.trunk: keras.Model | None = None
        if trunk_of:
            self._trunk, self.trunk = trunk_of._trunk, trunk_of.trunk
        elif saved_model:
            self._trunk = (
                None if settings.trains(None) else HubStack("trunk", settings, saved_model)
            )
        else:
            self._trunk = build_trunk(settings, static_shapes=static_shapes)
        self.top = self._build_top()
        if self._trunk and not self.trunk:
            ids, roles = _integers("ids"), _integers("roles")
            self.trunk = keras.Model([ids, roles], self._trunk(ids, roles)[-1], name="trunk")
        self.whole = self._stack(self.trunk) if self.trunk else self.top

    @property
    def pretrained_weights(self) -> list[keras.Variable]:
        return [weight for part in self._parts for _, weight in part.weights()]

    def load_pretrained(self, pretrained: Pretrained) -> None:
        for part in self._parts:
            part.load(pretrained)

    def load_initial_weights(self, path: Path) -> None:
        """Start every top from the one adapted encoder."""
        with open_arrays(path) as arrays:
            for name, part in self._tops.items():
                for _, weight in part.weights():
                    weight.assign(arrays["encoder" + weight.path.removeprefix(name)])

    def avoid_cudnn(self) -> None:
        """Beside a GPU, Keras would trace an LSTM op that no CPU can run."""
        for layer in self.top.layers:
            two_way = isinstance(layer, keras.layers.Bidirectional)
            for part in (layer.forward_layer, layer.backward_layer) if two_way else (layer,):
                if isinstance(part, keras.layers.LSTM):
                    part.use_cudnn = False

    @property
    def _parts(self) -> list[Stack]:
        return [part for part in (self._trunk, *self._tops.values()) if part]

    def _build_top(self) -> keras.Model:
        inputs = {}

        def encode(view: View, *, encoder: str) -> tuple[list[Tensor], Tensor]:
            name = f"{view}_tokens"
            width = self.settings.state_width
            inputs[name] = keras.Input((None, width), name=name) if self._trunk else _integers(name)
            inputs[f"{view}_roles"] = roles = _integers(f"{view}_roles")
            if encoder not in self._tops:
                self._tops[encoder] = self._new_top(encoder)
            return self._tops[encoder](inputs[name], roles), roles

        logits = ARCHITECTURES[self.settings.arch](encode, self.settings)
        return keras.Model(inputs, logits, name="top")

    def _new_top(self, name: str) -> Stack:
        if self.saved_model:
            return HubStack(name, self.settings, None if self._trunk else self.saved_model)
        pooled = self.settings.arch not in ("lstm", "dual")
        return build_top(name, self.settings, static_shapes=self._static_shapes, pooled=pooled)

    def _stack(self, trunk: keras.Model) -> keras.Model:
        inputs = {name: _integers(name) for name in self.top.input}
        states = {
            f"{view}_tokens": trunk([inputs[f"{view}_tokens"], inputs[f"{view}_roles"]])
            for view in self.settings.views
        }
        return keras.Model(inputs, self.top(inputs | states), name="whole")


def _integers(name: str) -> Tensor:
    return keras.Input((None,), dtype="int32", name=name)
