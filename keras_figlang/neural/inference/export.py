"""A SavedModel that takes raw strings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_figlang.data.targets import Target
from keras_figlang.neural.inference.ensembles import GRAPH_ROWS, SharedTrunkEnsemble, load_ensembles
from keras_figlang.neural.inference.results import Results
from keras_figlang.neural.runtime.failures import writing_files
from keras_figlang.neural.specs.records import HeadRecord, NetworkRecord
from keras_figlang.neural.text.preprocessing import RAW_INPUTS, require_same_rows
from keras_figlang.runs.atomic import atomic_folder
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.predictor import Predictor

# ASCII's record separator.
TURN_SEPARATOR = "\x1e"
# A graph from raw strings, its weight, and which of its outputs count.
Term = tuple[Any, float, slice]


def loads(folder: Path) -> bool:
    """Loading checks each variable against its checksum."""
    try:
        tf.saved_model.load(str(folder))
    # What it raises depends on which file is damaged, and how.
    except Exception:
        return False
    return True


def export_saved_model(folder: Path, heads: Heads) -> None:
    """All their members, which are networks or graph members, as one graph."""
    shared: dict[Path, SharedTrunkEnsemble] = {}
    terms = {name: _terms(each, shared) for name, each in heads.predictors.items()}
    graphs = list({id(graph): graph for each in terms.values() for graph, _, _ in each}.values())
    ensembles = [graph for graph in graphs if isinstance(graph, SharedTrunkEnsemble)]
    light = [graph for graph in graphs if isinstance(graph, tf.Module)]
    results = {name: Results.of(each) for name, each in heads.predictors.items()}
    cleanings = tuple(sorted({rules for each in results.values() for rules in each.cleanings}))

    def serve(response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        require_same_rows(response, context)
        rows = tf.shape(response)[0]
        # An LSTM fails on a batch of no rows, so such a batch gets one that is then dropped.
        extra = tf.maximum(1 - rows, 0)
        filled = tf.concat([response, tf.fill([extra], "")], 0)
        context = tf.concat([context, tf.fill([extra, tf.shape(context)[1]], "")], 0)
        found = [graph(filled, context) for graph in ensembles] + _in_batches(
            light, filled, context
        )
        outputs = {
            id(graph): each[:rows] for graph, each in zip(ensembles + light, found, strict=True)
        }
        answer = {}
        for name, each in terms.items():
            total = tf.add_n([weight * outputs[id(graph)][:, span] for graph, weight, span in each])
            total = tf.ensure_shape(total, [None, results[name].target.outputs])
            own = results[name].model_copy(update={"cleanings": cleanings})(total, response)
            answer["error"] = own.pop("error")
            answer |= {f"{name}.{key}" if name else key: value for key, value in own.items()}
        return answer

    # Keras's own export stores each weight twice; a plain module stores it once.
    module = tf.Module()
    variables: dict[int, tf.Variable] = {}
    for _, network in (member for ensemble in ensembles for member in ensemble.members):
        network.avoid_cudnn()
        variables |= {id(variable): variable.value for variable in network.whole.variables}
    module.weights = list(variables.values())
    module.tokenizers = [ensemble.preprocessor.tokenizer for ensemble in ensembles]
    module.graphs = light
    module.serve = tf.function(serve, input_signature=RAW_INPUTS, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_folder(folder) as partial, writing_files():
        tf.saved_model.save(module, str(partial), _signatures(module.serve), options)


def _in_batches(
    graphs: list[tf.Module], response: tf.Tensor, context: tf.Tensor
) -> list[tf.Tensor]:
    """Each graph's outputs, in bounded memory. An ensemble makes batches of its own."""

    def add_batch(*done: tf.Tensor) -> list[tf.Tensor]:
        start = tf.shape(done[0])[0]
        batch = response[start : start + GRAPH_ROWS], context[start : start + GRAPH_ROWS]
        found = (graph(*batch) for graph in graphs)
        return [
            tf.concat([tf.reshape(earlier, [start, tf.shape(new)[1]]), new], 0)
            for earlier, new in zip(done, found, strict=True)
        ]

    if not graphs:
        return []
    done = tf.while_loop(
        lambda *done: tf.shape(done[0])[0] < tf.size(response),
        add_batch,
        [tf.zeros([0, 0])] * len(graphs),
        [tf.TensorShape([None, None])] * len(graphs),
        parallel_iterations=1,
    )
    return tf.nest.flatten(done)


def _terms(predictor: Predictor, shared: dict[Path, SharedTrunkEnsemble]) -> list[Term]:
    """`shared` has the networks that other heads have loaded."""
    target: Target = predictor.target
    members: list[Any] = [each for each in predictor.members if each[0] > 0]
    networks = [each for each in members if isinstance(each[1], NetworkRecord)]
    terms: list[Term] = [
        (each, 1.0, slice(None)) for each in load_ensembles(networks, [target], None)
    ]
    for weight, member in members:
        if isinstance(member, HeadRecord):
            if (key := member.network.folder) not in shared:
                (shared[key],) = load_ensembles([(1.0, member.network)], member.targets, None)
            terms.append((shared[key], weight, member.span))
        elif not isinstance(member, NetworkRecord):
            terms.append((member.graph(target), weight, slice(None)))
    return terms


def _signatures(serve: Callable[..., dict[str, tf.Tensor]]) -> dict[str, Any]:
    """The last two have one string a row, so TensorFlow Serving's batching has nothing to pad."""
    texts = [tf.TensorSpec([None], tf.string, name=name) for name in ("response", "context")]

    @tf.function(input_signature=texts[:1], autograph=False)
    def without_context(response: tf.Tensor) -> dict[str, tf.Tensor]:
        return serve(response, tf.fill([tf.size(response), 0], ""))

    @tf.function(input_signature=texts, autograph=False)
    def joined_context(response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        return serve(response, tf.strings.split(context, TURN_SEPARATOR).to_tensor(""))

    return {
        "serving_default": serve,
        "without_context": without_context,
        "joined_context": joined_context,
    }
