"""A trained network as a member of a predictor. It starts TensorFlow only to predict."""

import shutil
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.records import BASE_PREFIX, NetworkRecord
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Member, Outputs
from keras_figlang.runs.stage import Stage


class StoredNetwork(NetworkRecord, Member):
    @property
    def rules(self) -> Sequence[Rule]:
        return self.text.rules

    @classmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        start_tensorflow()
        from keras_figlang.neural.inference.runtimes import load_runtimes

        ensembles = load_runtimes(members, [target], training)

        def outputs(examples: Sequence[Example]) -> np.ndarray:
            start_tensorflow()
            return np.sum([ensemble.predict(examples) for ensemble in ensembles], axis=0)

        return outputs


def discard_unused_bases(root: Stage, kept: Iterable[NetworkRecord]) -> None:
    """A teacher or a pseudo-labeller may have had a trunk that no remaining member uses."""
    for base in set(root.folder.glob(f"{BASE_PREFIX}*")) - {member.base for member in kept}:
        shutil.rmtree(base)
