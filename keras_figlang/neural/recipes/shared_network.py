"""One network with a head for each label column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, TypeAdapter, ValidationError, model_validator

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.records import HeadRecord, NetworkRecord
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Member, Outputs, Predictor
from keras_figlang.runs.stage import Stage, damaged

_TARGETS = TypeAdapter(tuple[Target, ...])


class SharedNetwork(Recipe, frozen=True):
    """Stands in each head's recipe. The first to get to it trains `recipe`, for all the heads."""

    kind: Literal["shared-network"] = "shared-network"
    recipe: Part = Field(kw_only=False)
    # Tells apart several networks in one run.
    number: PositiveInt = 1

    @model_validator(mode="after")
    def _is_a_network(self) -> Self:
        network = self.recipe.recipe if isinstance(self.recipe, Adapt) else self.recipe
        if not isinstance(network, FineTune):
            raise ValueError("Heads can share only a fine-tune recipe, or an adapt one around it")
        return self

    def check(self, task: Task) -> None:
        super().check(task)
        for part in self.walk():
            if isinstance(part, FineTune) and part.arch == "siamese-or":
                raise InputError("--arch siamese-or has one head. Use --arch siamese.")
            if isinstance(part, Adapt) and part.corpus == "positive":
                raise InputError(
                    'Several heads have no one positive class. Adapt on the corpus "all".'
                )

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        if data.shared is None:
            raise InputError("A shared network needs several label columns.")
        whole, head = data.shared
        return [] if head else self.recipe.plan(whole, execution)

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        assert data.shared is not None
        whole, head = data.shared
        self.recipe.fit(whole, self._network(stage), execution)
        if execution.is_chief:
            stage.finish(
                {"head": head, "targets": _TARGETS.dump_python(tuple(whole.targets), mode="json")}
            )

    def load(self, target: Target, stage: Stage) -> Predictor:
        try:
            targets = _TARGETS.validate_python(stage.entry("targets"))
        except ValidationError as error:
            raise damaged(stage.folder) from error
        network = NetworkRecord.open(self._network(stage))
        return Predictor.of(target, NetworkHead(network, targets, stage.entry("head")))

    def _network(self, stage: Stage) -> Stage:
        return stage.root.child(f"network-{self.number}")


class _AllHeads:
    """A network's outputs. It remembers its last rows, which the other heads ask for next."""

    def __init__(self) -> None:
        self._ensemble: Any = None
        self._last: dict[tuple[str, tuple[str, ...]], np.ndarray] = {}

    def outputs(
        self, head: HeadRecord, examples: Sequence[Example], training: Execution | None
    ) -> np.ndarray:
        start_tensorflow()
        from keras_figlang.neural.inference.runtimes import load_runtimes

        if self._ensemble is None:
            (self._ensemble,) = load_runtimes([(1.0, head.network)], head.targets, training)
        keys, known = [(row.response, row.context) for row in examples], self._last
        if not all(key in known for key in keys):
            self._last = known = dict(zip(keys, self._ensemble.predict(examples), strict=True))
        return np.stack([known[key][head.span] for key in keys])


@dataclass(frozen=True)
class NetworkHead(HeadRecord, Member):
    all_heads: _AllHeads = field(default_factory=_AllHeads)

    @property
    def rules(self) -> Sequence[Rule]:
        return self.network.text.rules

    @classmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        return lambda examples: np.sum(
            [weight * head.all_heads.outputs(head, examples, training) for weight, head in members],
            axis=0,
        )


def sharing_networks(predictors: dict[str, Predictor]) -> dict[str, Predictor]:
    """So that each network is loaded once, and runs once for all its heads."""
    first: dict[Path, _AllHeads] = {}

    def shared(member: Member) -> Member:
        if not isinstance(member, NetworkHead):
            return member
        return replace(member, all_heads=first.setdefault(member.network.folder, member.all_heads))

    return {
        name: replace(each, members=[(weight, shared(member)) for weight, member in each.members])
        for name, each in predictors.items()
    }
