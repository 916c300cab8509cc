"""A TensorFlow Hub encoder, which is sealed: it is trained whole, or not at all."""

from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf
from keras import ops

from keras_figlang.neural.encoders.bert import is_second_text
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
        trained = {id(each) for each in loaded.trainable_variables if settings.trains(None)}
        with keras.name_scope(name):
            self._wrapped = [
                keras.Variable(
                    each, dtype=each.dtype, trainable=id(each) in trained, name=f"weight_{number}"
                )
                for number, each in enumerate(loaded.variables)
            ]
        self.built = True

    def compute_output_spec(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor((*ids.shape, self._settings.state_width))

    def call(self, ids: Tensor, roles: Tensor, training: bool = False) -> Tensor:
        inputs = {
            "input_word_ids": ids,
            "input_mask": tf.cast(roles != PADDING, tf.int32),
            "input_type_ids": tf.cast(is_second_text(roles), tf.int32),
        }
        # A frozen encoder has no dropout, so that its output can be cached.
        outputs = self._encoder()(inputs, training=bool(training) and self._settings.trains(None))
        below = outputs["encoder_outputs"][-2:-1] if self._settings.arch == "lstm" else []
        return tf.concat([*below, outputs["sequence_output"]], -1)


class HubStack:
    """Stands in for an `LayerStack`. Without a `folder`, it only takes a trunk's states apart."""

    def __init__(self, name: str, settings: NetworkSettings, folder: Path | None) -> None:
        self._layer = HubLayer(folder, settings, f"{name}_hub") if folder else None
        self._is_trunk = folder is not None and not settings.trains(None)
        self._count = settings.state_width // settings.encoder.width

    def __call__(self, tokens: Tensor, roles: Tensor) -> list[Tensor]:
        states = self._layer(tokens, roles) if self._layer else tokens
        return [states] if self._is_trunk or self._count == 1 else ops.split(states, 2, axis=-1)

    def load(self, pretrained: Pretrained) -> None:
        """The SavedModel brings its own weights."""

    def weights(self) -> Iterator[tuple[int | None, keras.Variable]]:
        return ((None, weight) for weight in (self._layer.weights if self._layer else ()))
