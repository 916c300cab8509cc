"""The small network on word vectors: its graph, and its stored form."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from keras_figlang.data.targets import Target
from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.models.heads import activate
from keras_figlang.neural.models.storage import (
    load_weights,
)
from keras_figlang.neural.pretrained.vocabulary import load_vocabulary
from keras_figlang.neural.specs.settings import (
    CONTEXT,
    PADDING,
    RESPONSE,
    ConvolutionSettings,
    Tensor,
    TextSettings,
)
from keras_figlang.neural.text.preprocessing import Preprocessor, clean_whole
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

# A wider one would reach over the padding into the next row.
_WINDOW = 3
_ROLES = 3


@serializable
class Pack(layers.Layer):
    """All the rows' tokens as one sequence, with a position of padding between rows.

    Gives the ids, and each token's group: three for each row, one for each role.
    """

    def __init__(self, *, static_shapes: bool, **options: Any) -> None:
        super().__init__(**options)
        self._static_shapes = static_shapes

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"static_shapes": self._static_shapes}

    def compute_output_spec(self, tokens: Tensor, roles: Tensor) -> tuple[Tensor, Tensor]:
        return keras.KerasTensor((1, None), "int32"), keras.KerasTensor((1, None), "int32")

    def call(self, tokens: Tensor, roles: Tensor) -> tuple[Tensor, Tensor]:
        kept = tf.pad(roles != PADDING, [[0, 0], [1, 0]], constant_values=True)
        tokens, roles = (tf.pad(each, [[0, 0], [0, 1]]) for each in (tokens, roles))
        groups = _ROLES * tf.range(tf.shape(roles)[0])[:, None] + roles
        if not self._static_shapes:
            tokens, groups = tf.boolean_mask(tokens, kept), tf.boolean_mask(groups, kept)
        return tf.reshape(tokens, [1, -1]), tf.reshape(groups, [1, -1])


@serializable
class Pool(layers.Layer):
    """Each feature's greatest and mean value, over a row's context and over its response."""

    def compute_output_spec(self, features: Tensor, groups: Tensor, roles: Tensor) -> Tensor:
        return keras.KerasTensor((None, 4 * features.shape[-1]))

    def call(self, features: Tensor, groups: Tensor, roles: Tensor) -> Tensor:
        segments = (features[0], groups[0], _ROLES * tf.shape(roles)[0])
        greatest = tf.maximum(tf.math.unsorted_segment_max(*segments), 0)
        pooled = tf.concat([greatest, tf.math.unsorted_segment_mean(*segments)], -1)
        return tf.concat([pooled[RESPONSE::_ROLES], pooled[CONTEXT::_ROLES]], -1)


def build_convolution(
    settings: ConvolutionSettings, words: int, width: int, *, static_shapes: bool = False
) -> keras.Model:
    """From `conversation_tokens` and `conversation_roles` [rows, words] to logits."""
    names = ("conversation_tokens", "conversation_roles")
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names}
    tokens, roles = inputs.values()
    ids, groups = Pack(static_shapes=static_shapes)(tokens, roles)
    # Vectors that are not trained need no more than half precision, which halves the model.
    frozen = {"trainable": False, "dtype": "float16"} if settings.encoder else {}
    vectors = ops.cast(layers.Embedding(words, width, name="words", **frozen)(ids), "float32")
    present = ops.cast(ops.not_equal(ops.mod(groups, _ROLES), PADDING), "float32")
    vectors = layers.Dropout(settings.dropout)(vectors * ops.expand_dims(present, -1))
    phrases = layers.Conv1D(
        settings.filters, _WINDOW, padding="same", activation="relu", name="phrases"
    )
    pooled = Pool()(phrases(vectors), groups, roles)
    head = layers.Dense(settings.outputs, kernel_initializer="zeros", name="head")
    return keras.Model(inputs, head(layers.Dropout(settings.dropout)(pooled)), name="convolution")


class WordGraph(tf.Module):
    """A stored network, from raw strings to outputs."""

    def __init__(self, settings: ConvolutionSettings, stage: Stage, target: Target) -> None:
        super().__init__()
        vocabulary, text = load_vocabulary(stage.folder), TextSettings(**stage.entry("text"))
        model = build_convolution(settings, len(vocabulary.tokens), stage.entry("width"))
        load_weights(stage.folder / WEIGHTS_FILE, model.weights)
        preprocessor = Preprocessor(
            vocabulary, text.model_copy(update={"rules": ()}), ["conversation"]
        )
        # The export tracks these two, and nothing in the closure, so it stores each weight once.
        self._tokenizer = preprocessor.tokenizer
        self._variables = [variable.value for variable in model.variables]
        self._parts = lambda: (preprocessor, text, model, target)

    def __call__(self, response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        preprocessor, text, model, target = self._parts()
        response, turns = clean_whole(response, context, text.rules, text.turns)
        inputs = preprocessor.padded(response, turns.to_tensor())
        return activate(target, model(inputs, training=False))
