"""A SavedModel that takes raw strings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_figlang.data.targets import LABEL_SEPARATOR, Classes, Score, Target
from keras_figlang.neural.failures import writing_files
from keras_figlang.neural.panels import load_panels
from keras_figlang.neural.preprocessing import RAW_INPUTS
from keras_figlang.neural.stored import StoredNetwork
from keras_figlang.neural.term_graph import LinearWeights, TermGraph
from keras_figlang.runs.atomic import atomic_folder


def export_saved_model(
    folder: Path,
    networks: Sequence[tuple[float, StoredNetwork]],
    linear_models: Sequence[tuple[float, LinearWeights]],
    target: Target,
    thresholds: np.ndarray,
) -> None:
    """The weighted sum of all the members, as one graph."""
    panels = load_panels(networks, target, training=None)
    term_graphs = [(weight, TermGraph(model, target)) for weight, model in linear_models]

    def serve(response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = tf.shape(response)[0]
        tf.debugging.assert_equal(
            tf.shape(context)[0], rows, "context needs one row for each response"
        )
        # An LSTM fails on a batch of no rows, so such a batch gets one that is then dropped.
        extra = tf.maximum(1 - rows, 0)
        response = tf.concat([response, tf.fill([extra], "")], 0)
        context = tf.concat([context, tf.fill([extra, tf.shape(context)[1]], "")], 0)
        parts = [panel(response, context) for panel in panels]
        parts += [weight * graph(response, context) for weight, graph in term_graphs]
        return _results(tf.add_n(parts)[:rows], target, thresholds.astype(np.float32))

    # Keras's own export stores each weight twice; a plain module stores it once.
    module = tf.Module()
    variables: dict[int, tf.Variable] = {}
    for _, network in (member for panel in panels for member in panel.members):
        network.avoid_cudnn()
        variables |= {id(variable): variable.value for variable in network.whole.variables}
    module.weights = list(variables.values())
    module.tokenizers = [panel.preprocessor.tokenizer for panel in panels]
    module.term_graphs = [graph for _, graph in term_graphs]
    module.serve = tf.function(serve, input_signature=RAW_INPUTS, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_folder(folder) as partial, writing_files():
        tf.saved_model.save(module, str(partial), {"serving_default": module.serve}, options)


def _results(outputs: tf.Tensor, target: Target, thresholds: np.ndarray) -> dict[str, tf.Tensor]:
    if isinstance(target, Score):
        return {"score": tf.clip_by_value(outputs[:, 0], target.low, target.high)}
    names = tf.constant(target.names)
    if isinstance(target, Classes):
        label = tf.gather(names, tf.argmax(outputs / thresholds, axis=-1))
    else:
        given = tf.ragged.boolean_mask(
            tf.broadcast_to(names, tf.shape(outputs)), outputs > thresholds
        )
        label = tf.strings.reduce_join(given, axis=1, separator=LABEL_SEPARATOR)
    return {"probabilities": outputs, "label": label}
