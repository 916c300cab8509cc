"""Members that are light enough to go from raw strings to outputs in one TensorFlow graph."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.targets import Target
from keras_figlang.data.terms import LinearWeights
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Member, Outputs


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
        from keras_figlang.neural.inference.ensembles import graph_outputs

        return graph_outputs([(weight, member.graph(target)) for weight, member in members])


@dataclass(frozen=True)
class LinearInGraph(GraphMember):
    model: LinearWeights

    @property
    def rules(self) -> Sequence[Rule]:
        return self.model.terms.rules

    def graph(self, target: Target) -> Any:
        from keras_figlang.neural.models.term_graph import TermGraph

        return TermGraph(self.model, target)
