"""A trained network as its run describes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from keras_figlang.data.targets import Target, output_spans
from keras_figlang.neural.specs.settings import NetworkSettings, TextSettings
from keras_figlang.runs.stage import Stage, damaged

BASE_PREFIX = "base-"


@dataclass(frozen=True)
class NetworkRecord:
    folder: Path
    # Holds the vocabulary and the trunk. Members of an ensemble that have the same ones share it.
    base: Path
    settings: NetworkSettings
    text: TextSettings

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


@dataclass(frozen=True)
class HeadRecord:
    """One head of a network that has a head for each of `targets`."""

    network: NetworkRecord
    targets: tuple[Target, ...]
    number: int

    @property
    def span(self) -> slice:
        return output_spans(self.targets)[self.number]
