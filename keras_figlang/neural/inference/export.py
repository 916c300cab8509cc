"""A SavedModel that takes raw strings."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_figlang.data.cleaning import EMPTY, NOTHING_LEFT
from keras_figlang.data.targets import LABEL_SEPARATOR, Classes, Score
from keras_figlang.neural.inference.ensembles import load_ensembles
from keras_figlang.neural.runtime.failures import writing_files
from keras_figlang.neural.specs.records import NetworkRecord
from keras_figlang.neural.text.preprocessing import RAW_INPUTS, apply_rules, valid_text
from keras_figlang.runs.atomic import atomic_folder
from keras_figlang.runs.calibration import MARGIN
from keras_figlang.runs.predictor import Predictor


def export_saved_model(folder: Path, predictor: Predictor) -> None:
    """All its members, which are networks or graph members, as one graph."""
    target = predictor.target
    networks = [(weight, m) for weight, m in predictor.members if isinstance(m, NetworkRecord)]
    others: list[Any] = [
        each for each in predictor.members if not isinstance(each[1], NetworkRecord)
    ]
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
        results = _results(tf.add_n(parts)[:rows], predictor)
        return _with_errors(results, _errors(response, predictor)[:rows])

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


def _errors(response: tf.Tensor, predictor: Predictor) -> tf.Tensor:
    """As `Predictor.error`, with "" for none."""
    texts = valid_text(response)
    readable = tf.reduce_any([apply_rules(texts, rules) != "" for rules in predictor.cleanings], 0)
    blank = tf.strings.regex_full_match(texts, r"[\s\v\x1c-\x1f\x{85}\p{Z}]*")
    return tf.where(readable, "", tf.where(blank, EMPTY, NOTHING_LEFT))


def _with_errors(results: dict[str, tf.Tensor], errors: tf.Tensor) -> dict[str, tf.Tensor]:
    scored = errors == ""
    if "score" in results:
        return {"score": tf.where(scored, results["score"], float("nan")), "error": errors}
    return {
        "probabilities": tf.where(scored[:, None], results["probabilities"], 0.0),
        "label": tf.where(scored, results["label"], ""),
        "error": errors,
    }


def _results(outputs: tf.Tensor, predictor: Predictor) -> dict[str, tf.Tensor]:
    target, thresholds = predictor.target, predictor.thresholds
    if isinstance(target, Score):
        return {"score": tf.clip_by_value(outputs[:, 0], target.low, target.high)}
    outputs = tf.cast(outputs, tf.float64)
    if calibration := predictor.calibration:
        inside = tf.clip_by_value(outputs, MARGIN, 1 - MARGIN)
        one_of = isinstance(target, Classes)
        logits = tf.math.log(inside if one_of else inside / (1 - inside))
        logits = calibration.slope * logits + calibration.shifts
        outputs = tf.nn.softmax(logits) if one_of else tf.nn.sigmoid(logits)
    names = tf.constant(target.names)
    if isinstance(target, Classes):
        label = tf.gather(names, tf.argmax(outputs / thresholds, axis=-1))
    else:
        given = tf.ragged.boolean_mask(
            tf.broadcast_to(names, tf.shape(outputs)), outputs > thresholds
        )
        label = tf.strings.reduce_join(given, axis=1, separator=LABEL_SEPARATOR)
    return {"probabilities": tf.cast(outputs, tf.float32), "label": label}
