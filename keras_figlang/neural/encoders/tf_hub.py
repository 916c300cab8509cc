"""A TensorFlow Hub encoder, which is trained whole, or not at all."""

from pathlib import Path
from typing import NoReturn

import keras
import tensorflow as tf
from keras import ops

from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.bert import is_second_text
from keras_figlang.neural.encoders.encoder import Encoder, LayerStack
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.specs.settings import PADDING, NetworkSettings, Tensor
from keras_figlang.runs.stage import damaged


class HubLayer(keras.Layer):
    """Ids and roles [rows, tokens] to the last layers' states, side by side.

    `hub.KerasLayer` does not work under Keras 3, and wrapped in a layer it trains nothing.
    """

    def __init__(self, folder: Path, settings: NetworkSettings, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._settings = settings
        try:
            loaded = tf.saved_model.load(str(folder))
        except (OSError, tf.errors.OpError) as error:
            raise damaged(folder) from error
        # In a closure, so that Keras does not track its variables a second time.
        self._encoder = lambda: loaded
        trained = {id(each) for each in loaded.trainable_variables if settings.trains("embeddings")}
        with keras.name_scope(name):
            self._wrapped = [
                keras.Variable(
                    each, dtype=each.dtype, trainable=id(each) in trained, name=f"weight_{number}"
                )
                for number, each in enumerate(loaded.variables)
            ]
        self.built = True

    def get_config(self) -> NoReturn:
        raise InputError(
            "A TensorFlow Hub encoder is a SavedModel, which Keras can neither clone nor put in a "
            ".keras file. Use save_weights, or an encoder of another kind."
        )

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self._settings.state_width))

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        inputs = {
            "input_word_ids": ids,
            "input_mask": tf.cast(roles != PADDING, tf.int32),
            "input_type_ids": tf.cast(is_second_text(roles), tf.int32),
        }
        # A frozen encoder has no dropout, so that its output can be cached.
        outputs = self._encoder()(
            inputs, training=bool(training) and self._settings.trains("embeddings")
        )
        read = self._settings.architecture.layers
        below = outputs["encoder_outputs"][-read:-1] if read > 1 else []
        return tf.concat([*below, outputs["sequence_output"]], -1)


class HubStack(LayerStack):
    """The SavedModel, if it has a `layer`. It takes the layers' states apart into `count`."""

    def __init__(self, layer: HubLayer | None, count: int) -> None:
        super().__init__({0: layer} if layer else {})
        self._count = count

    def __call__(self, tokens: Tensor, roles: Tensor) -> list[Tensor]:
        states = super().__call__(tokens, roles)[-1]
        return ops.split(states, self._count, axis=-1) if self._count > 1 else [states]

    def load(self, pretrained: Pretrained) -> None:
        """The SavedModel brings its own weights."""


class HubEncoder(Encoder):
    """All of it is the trunk, or all of it is the top."""

    def __init__(self, settings: NetworkSettings, saved_model: Path) -> None:
        super().__init__(settings)
        self._saved_model, self._trained = saved_model, settings.trains("embeddings")

    def trunk(self) -> LayerStack | None:
        return None if self._trained else HubStack(self._whole("trunk"), 1)

    def top(self, name: str, *, pools_only: bool = False) -> LayerStack:
        return HubStack(
            self._whole(name) if self._trained else None, self._settings.architecture.layers
        )

    def _whole(self, name: str) -> HubLayer:
        return HubLayer(self._saved_model, self._settings, f"{name}_hub")
