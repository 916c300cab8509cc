"""The small network on word vectors: its graph, its training, and its stored form."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_figlang.data.targets import Target
from keras_figlang.neural import failures
from keras_figlang.neural.convolution import Convolution
from keras_figlang.neural.curriculum import LabelledRows
from keras_figlang.neural.devices import open_devices
from keras_figlang.neural.loop import open_loop
from keras_figlang.neural.objectives import activate
from keras_figlang.neural.preprocessing import Preprocessor
from keras_figlang.neural.pretrained import Pretrained
from keras_figlang.neural.settings import CONTEXT, PADDING, RESPONSE, TextSettings
from keras_figlang.neural.storage import load_vocabulary, save_vocabulary
from keras_figlang.neural.transformer import Tensor
from keras_figlang.neural.weights import load_weights, save_weights
from keras_figlang.neural.word_vectors import word_vectors, word_vocabulary
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

_WINDOW = 3


def build(recipe: Convolution, words: int, width: int, outputs: int) -> keras.Model:
    """From `conversation_tokens` and `conversation_roles` [rows, words] to logits."""
    names = ("conversation_tokens", "conversation_roles")
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names}
    tokens, roles = inputs.values()
    # Vectors that are not trained need no more than half precision, which halves the model.
    frozen = {"trainable": False, "dtype": "float16"} if recipe.encoder else {}
    vectors = ops.cast(layers.Embedding(words, width, name="words", **frozen)(tokens), "float32")
    present = ops.expand_dims(ops.cast(ops.not_equal(roles, PADDING), "float32"), -1)
    vectors = layers.Dropout(recipe.dropout, noise_shape=(None, 1, None))(vectors * present)
    features = layers.Conv1D(
        recipe.filters, _WINDOW, padding="same", activation="relu", name="phrases"
    )(vectors)
    pooled = ops.concatenate([_pool(features, roles, role) for role in (RESPONSE, CONTEXT)], -1)
    head = layers.Dense(outputs, kernel_initializer="zeros", name="head")
    return keras.Model(inputs, head(layers.Dropout(recipe.dropout)(pooled)), name="convolution")


def _pool(features: Tensor, roles: Tensor, role: int) -> Tensor:
    """Each feature's greatest and mean value, over the words that have `role`."""
    chosen = ops.expand_dims(ops.cast(ops.equal(roles, role), "float32"), -1)
    kept = features * chosen
    mean = ops.sum(kept, axis=1) / ops.maximum(ops.sum(chosen, axis=1), 1)
    return ops.concatenate([ops.max(kept, axis=1), mean], -1)


def fit(recipe: Convolution, data: TrainingData, stage: Stage, execution: Execution) -> None:
    with failures.training(execution):
        devices = open_devices(execution)
        if devices.from_chief(stage.finished):
            return
        encoder = Pretrained(recipe.encoder) if recipe.encoder else None
        size = recipe.words if encoder else recipe.words // 2
        vocabulary = word_vocabulary(data.taught, recipe.text.rules, size, encoder)
        vectors = word_vectors(vocabulary, encoder, recipe.width) if encoder else None
        width = recipe.width if vectors is None else vectors.shape[1]
        keras.utils.set_random_seed(data.seed)
        with devices.strategy.scope():
            model = build(recipe, len(vocabulary.tokens), width, data.target.outputs)
        if vectors is not None:
            model.get_layer("words").embeddings.assign(vectors.astype(np.float16))
        preprocessor = Preprocessor(vocabulary, recipe.text, ["conversation"])
        curriculum = LabelledRows(recipe, data, preprocessor)
        curriculum.start_bias(model)
        with open_loop(model, curriculum, stage, execution) as loop:
            training = loop.run(f"{recipe.encoder} {len(vocabulary.tokens)} {width}")
    if devices.is_chief:
        save_vocabulary(stage.folder, vocabulary)
        save_weights(stage.folder / WEIGHTS_FILE, model.weights)
        stage.finish({"training": training, "width": width, "text": recipe.text.model_dump()})


class WordGraph(tf.Module):
    """A stored network, from raw strings to outputs."""

    def __init__(self, recipe: Convolution, stage: Stage, target: Target) -> None:
        super().__init__()
        vocabulary, text = load_vocabulary(stage.folder), TextSettings(**stage.entry("text"))
        model = build(recipe, len(vocabulary.tokens), stage.entry("width"), target.outputs)
        load_weights(stage.folder / WEIGHTS_FILE, model.weights)
        preprocessor = Preprocessor(vocabulary, text, ["conversation"])
        # The export tracks these two, and nothing in the closure, so it stores each weight once.
        self._tokenizer = preprocessor.tokenizer
        self._variables = [variable.value for variable in model.variables]
        self._parts = lambda: (preprocessor, model, target)

    def __call__(self, response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        preprocessor, model, target = self._parts()
        return activate(target, model(preprocessor.padded(response, context), training=False))
