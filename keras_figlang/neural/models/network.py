"""An architecture on an encoder, as Keras models that share their weights."""

from pathlib import Path

import keras

from keras_figlang.neural.encoders.encoder import Encoder, LayerStack
from keras_figlang.neural.encoders.tf_hub import HubEncoder
from keras_figlang.neural.models.graph import Graph, integer_input
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.conversion import SAVED_MODEL
from keras_figlang.neural.specs.encoder_config import LayerKey
from keras_figlang.neural.specs.settings import NetworkSettings
from keras_figlang.runs.arrays import open_arrays


class Network:
    """Three views of one graph, whose inputs are `{view}_tokens` and `{view}_roles`.

    - `whole` maps token ids to logits.
    - `trunk` maps [ids, roles] to the frozen layers' states. It is None if everything is trained.
    - `top` maps those states to logits. Without a trunk it is `whole`.

    With `trunk_of`, it uses that network's trunk in place of one of its own. `folder` has the
    encoder's files, which only a TensorFlow Hub encoder needs.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        *,
        static_shapes: bool = False,
        trunk_of: "Network | None" = None,
        folder: Path | None = None,
    ) -> None:
        self.settings = settings
        self.saved_model = folder / SAVED_MODEL if folder and settings.encoder.tf_hub else None
        encoder = (
            HubEncoder(settings, self.saved_model)
            if self.saved_model
            else Encoder(settings, static_shapes=static_shapes)
        )
        self._trunk: LayerStack | None = trunk_of._trunk if trunk_of else encoder.trunk()
        self.trunk: keras.Model | None = trunk_of.trunk if trunk_of else None
        graph = Graph(settings, encoder)
        self.top, self._tops = graph.build(), graph.tops
        if self._trunk and not self.trunk:
            ids, roles = integer_input("ids"), integer_input("roles")
            self.trunk = keras.Model([ids, roles], self._trunk(ids, roles)[-1], name="trunk")
        self.whole = self._stack(self.trunk) if self.trunk else self.top

    @property
    def pretrained_weights(self) -> list[keras.Variable]:
        return [weight for part in self._parts for weight in part.weights]

    @property
    def layers_above(self) -> dict[str, int]:
        """For each pretrained weight's path, the number of encoder layers above it."""
        # A TensorFlow Hub encoder is one piece, kept as layer 0.
        last = 0 if self.settings.encoder.tf_hub else self.settings.encoder.layers - 1
        depths: dict[LayerKey, int] = {"embeddings": -1, "final_norm": last}
        return {
            weight.path: last - (key if isinstance(key, int) else depths[key])
            for part in self._parts
            for key, layer in part.layers.items()
            for weight in layer.weights
        }

    def load_pretrained(self, pretrained: Pretrained) -> None:
        for part in self._parts:
            part.load(pretrained)

    def load_initial_weights(self, path: Path) -> None:
        """Start every top from the one adapted encoder."""
        with open_arrays(path) as arrays:
            for name, part in self._tops.items():
                for weight in part.weights:
                    weight.assign(arrays["encoder" + weight.path.removeprefix(name)])

    def avoid_cudnn(self) -> None:
        """Beside a GPU, Keras would trace an LSTM op that no CPU can run."""
        for layer in self.top.layers:
            two_way = isinstance(layer, keras.layers.Bidirectional)
            for part in (layer.forward_layer, layer.backward_layer) if two_way else (layer,):
                if isinstance(part, keras.layers.LSTM | keras.layers.GRU):
                    part.use_cudnn = False

    @property
    def _parts(self) -> list[LayerStack]:
        return [part for part in (self._trunk, *self._tops.values()) if part]

    def _stack(self, trunk: keras.Model) -> keras.Model:
        inputs = {name: integer_input(name) for name in self.top.input}
        states = {
            f"{view}_tokens": trunk([inputs[f"{view}_tokens"], inputs[f"{view}_roles"]])
            for view in self.settings.views
        }
        return keras.Model(inputs, self.top(inputs | states), name="whole")
