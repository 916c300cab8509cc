"""A trained network as its run describes it. TensorFlow is not started until it has to predict."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import NetworkSettings, TextSettings
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Member, Outputs
from keras_figlang.runs.stage import Stage, damaged

BASE_PREFIX = "base-"


@dataclass(frozen=True)
class StoredNetwork(Member):
    folder: Path
    # Holds the vocabulary and the trunk. Members of an ensemble that have the same ones share it.
    base: Path
    settings: NetworkSettings
    text: TextSettings

    @property
    def rules(self) -> Sequence[Rule]:
        return self.text.rules

    @classmethod
    def open(cls, stage: Stage) -> Self:
        manifest = stage.manifest()
        try:
            return cls(
                stage.folder,
                stage.root.folder / Path(manifest["base"]).name
                if "base" in manifest
                else stage.folder,
                NetworkSettings.model_validate(manifest["network"]),
                TextSettings.model_validate(manifest["text"]),
            )
        except (LookupError, TypeError, ValidationError) as error:
            raise damaged(stage.folder) from error

    @classmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        start_tensorflow()
        from keras_figlang.neural.inference.ensembles import load_ensembles

        ensembles = load_ensembles(members, target, training)

        def outputs(examples: Sequence[Example]) -> np.ndarray:
            start_tensorflow()
            return np.sum([ensemble.predict(examples) for ensemble in ensembles], axis=0)

        return outputs


def discard_unused_bases(root: Stage, kept: Iterable[StoredNetwork]) -> None:
    """A teacher or a pseudo-labeller may have had a trunk that no remaining member uses."""
    for base in set(root.folder.glob(f"{BASE_PREFIX}*")) - {member.base for member in kept}:
        shutil.rmtree(base)
