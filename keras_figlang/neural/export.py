"""A SavedModel that takes raw strings."""

from pathlib import Path

import keras
import tensorflow as tf

from keras_figlang.data.targets import Classes
from keras_figlang.neural.failures import writing_files
from keras_figlang.neural.preprocessing import RAW_INPUTS, Preprocessor
from keras_figlang.neural.settings import PADDING
from keras_figlang.runs.atomic import atomic_folder


def export_saved_model(
    folder: Path, model: keras.Model, preprocessor: Preprocessor, target: Classes
) -> None:
    def serve(response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = tf.shape(response)[0]
        tf.debugging.assert_equal(
            tf.shape(context)[0], rows, "context needs one row for each response"
        )
        # An LSTM fails on a batch of no rows, so such a batch gets one that is then dropped.
        extra = tf.maximum(1 - rows, 0)
        response = tf.concat([response, tf.fill([extra], "")], 0)
        context = tf.concat([context, tf.fill([extra, tf.shape(context)[1]], "")], 0)
        inputs = {}
        for view, (ids, roles) in preprocessor(response, context).items():
            inputs[f"{view}_tokens"], inputs[f"{view}_roles"] = (
                ids.to_tensor(),
                roles.to_tensor(PADDING),
            )
        probabilities = tf.nn.softmax(model(inputs, training=False))[:rows]
        label = tf.gather(tf.constant(target.names), tf.argmax(probabilities, axis=-1))
        return {"probabilities": probabilities, "label": label}

    # Keras's own export stores each weight twice; a plain module stores it once.
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.tokenizer = preprocessor.tokenizer
    module.serve = tf.function(serve, input_signature=RAW_INPUTS, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_folder(folder) as partial, writing_files():
        tf.saved_model.save(module, str(partial), {"serving_default": module.serve}, options)
