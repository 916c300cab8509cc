"""A SavedModel that takes raw strings."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_figlang.neural.inference.ensembles import load_ensembles
from keras_figlang.neural.inference.results import Results
from keras_figlang.neural.runtime.failures import writing_files
from keras_figlang.neural.specs.records import NetworkRecord
from keras_figlang.neural.text.preprocessing import RAW_INPUTS
from keras_figlang.runs.atomic import atomic_folder
from keras_figlang.runs.predictor import Predictor


def loads(folder: Path) -> bool:
    """Loading checks each variable against its checksum."""
    try:
        tf.saved_model.load(str(folder))
    # What it raises depends on which file is damaged, and how.
    except Exception:
        return False
    return True


def export_saved_model(folder: Path, predictor: Predictor) -> None:
    """All its members, which are networks or graph members, as one graph."""
    target, results = predictor.target, Results.of(predictor)
    members: list[Any] = [each for each in predictor.members if each[0] > 0]
    networks = [each for each in members if isinstance(each[1], NetworkRecord)]
    others = [each for each in members if not isinstance(each[1], NetworkRecord)]
    ensembles = load_ensembles(networks, target, training=None)
    graphs = [(weight, member.graph(target)) for weight, member in others]

    def serve(response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = tf.shape(response)[0]
        tf.debugging.assert_equal(
            tf.shape(context)[0], rows, "context needs one row for each response"
        )
        # An LSTM fails on a batch of no rows, so such a batch gets one that is then dropped.
        extra = tf.maximum(1 - rows, 0)
        response = tf.concat([response, tf.fill([extra], "")], 0)
        context = tf.concat([context, tf.fill([extra, tf.shape(context)[1]], "")], 0)
        parts = [ensemble(response, context) for ensemble in ensembles]
        parts += [weight * graph(response, context) for weight, graph in graphs]
        return results(tf.add_n(parts)[:rows], response[:rows])

    # Keras's own export stores each weight twice; a plain module stores it once.
    module = tf.Module()
    variables: dict[int, tf.Variable] = {}
    for _, network in (member for ensemble in ensembles for member in ensemble.members):
        network.avoid_cudnn()
        variables |= {id(variable): variable.value for variable in network.whole.variables}
    module.weights = list(variables.values())
    module.tokenizers = [ensemble.preprocessor.tokenizer for ensemble in ensembles]
    module.graphs = [graph for _, graph in graphs]
    module.serve = tf.function(serve, input_signature=RAW_INPUTS, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_folder(folder) as partial, writing_files():
        tf.saved_model.save(module, str(partial), {"serving_default": module.serve}, options)
