"""The built-in architectures: functional graphs from encoder states to logits [rows, outputs].

Each imports Keras on use, so that their names and needs are known without TensorFlow.
"""

import math
from typing import TYPE_CHECKING

from keras_figlang.data.targets import Target, has_two_classes
from keras_figlang.neural.specs.architecture import View, register_architecture
from keras_figlang.neural.specs.settings import Tensor

if TYPE_CHECKING:
    from keras_figlang.neural.models.graph import Graph

# Two branches that each start at this logit have an OR of one half.
_OR_BIAS = math.log(math.sqrt(2) - 1)
_BRANCHES: tuple[View, ...] = ("response", "conversation")


@register_architecture("single", pools_only=True, ignores=["lstm_units"])
def single(graph: "Graph") -> Tensor:
    return graph.head(_pooled(graph, "conversation"))


@register_architecture("lstm", layers=2)
def lstm(graph: "Graph") -> Tensor:
    from keras import ops

    from keras_figlang.neural.models.recurrent import LSTM

    (below, last), roles = graph.encode("conversation")
    recurrent = LSTM(graph.settings.lstm_units, name="lstm")
    summary = recurrent(ops.concatenate([last, below], -1), mask=graph.mask(roles))
    return graph.head(ops.concatenate([summary, graph.pool(last, roles)], -1))


@register_architecture("siamese", views=_BRANCHES, pools_only=True, ignores=["lstm_units"])
def siamese(graph: "Graph") -> Tensor:
    from keras import ops

    return graph.head(ops.concatenate([_pooled(graph, view) for view in _BRANCHES], -1))


def _unless_two_classes(target: Target) -> str | None:
    return None if has_two_classes(target) else "needs two classes. Use --arch siamese."


@register_architecture(
    "siamese-or",
    views=_BRANCHES,
    pools_only=True,
    ignores=["lstm_units"],
    refuses=_unless_two_classes,
)
def siamese_or(graph: "Graph") -> Tensor:
    """Sarcastic alone or sarcastic in context: 1 - (1 - p)(1 - q)."""
    from keras import ops

    alone, in_context = (
        graph.head(_pooled(graph, view), name=f"{view}_head", outputs=1, bias=_OR_BIAS)
        for view in _BRANCHES
    )
    # The odds of either are the sum of the two odds and their product.
    log_odds = ops.concatenate([alone, in_context, alone + in_context], -1)
    return ops.pad(ops.logsumexp(log_odds, axis=-1, keepdims=True), [[0, 0], [1, 0]])


@register_architecture("dual", views=["response", "context"])
def dual(graph: "Graph") -> Tensor:
    from keras import layers, ops

    from keras_figlang.neural.models.recurrent import LSTM

    (response,), response_roles = graph.encode("response", encoder="response_encoder")
    (context,), context_roles = graph.encode("context", encoder="context_encoder")
    states, roles = graph.join(response, response_roles, context, context_roles)
    recurrent = LSTM(
        graph.settings.lstm_units, return_sequences=True, return_state=True, name="lstm"
    )
    outputs, forward, _, backward, _ = layers.Bidirectional(recurrent, name="bilstm")(
        states, mask=graph.mask(roles)
    )
    if graph.settings.pooling == "response":
        return graph.head(graph.pool(outputs, roles))
    return graph.head(ops.concatenate([forward, backward], -1))


def _pooled(graph: "Graph", view: View) -> Tensor:
    (states,), roles = graph.encode(view)
    return graph.pool(states, roles)
