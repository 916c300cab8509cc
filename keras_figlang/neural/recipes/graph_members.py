"""Members that are light enough to go from raw strings to outputs in one TensorFlow graph."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.data.terms import Terms
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Member, Outputs

_BATCH_ROWS = 512


class GraphMember(Member):
    @abstractmethod
    def graph(self, target: Target) -> Any:
        """A `tf.Module` that maps the response and the context to outputs."""

    @property
    def family(self) -> type[Member]:
        return GraphMember

    @classmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        start_tensorflow()
        import tensorflow as tf

        from keras_figlang.neural.text.preprocessing import RAW_INPUTS, raw_inputs

        graphs = [(weight, member.graph(target)) for weight, member in members]

        # In one function, the cleaning that they have in common runs once.
        @tf.function(input_signature=RAW_INPUTS, autograph=False)
        def total(response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
            return tf.add_n([weight * graph(response, context) for weight, graph in graphs])

        def outputs(examples: Sequence[Example]) -> np.ndarray:
            start_tensorflow()
            starts = range(0, len(examples), _BATCH_ROWS)
            return np.vstack([total(*raw_inputs(examples[n : n + _BATCH_ROWS])) for n in starts])

        return outputs


class LinearWeights(Protocol):
    @property
    def terms(self) -> Terms: ...
    @property
    def kernel(self) -> np.ndarray: ...
    @property
    def bias(self) -> np.ndarray: ...


@dataclass(frozen=True)
class LinearInGraph(GraphMember):
    model: LinearWeights

    @property
    def rules(self) -> Sequence[Rule]:
        return self.model.terms.rules

    def graph(self, target: Target) -> Any:
        from keras_figlang.neural.models.term_graph import TermGraph

        return TermGraph(self.model, target)
