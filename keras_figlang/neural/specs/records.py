"""A trained network as its run describes it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from keras_figlang.data.targets import Target, output_spans
from keras_figlang.neural.specs.architecture import View
from keras_figlang.neural.specs.settings import NetworkSettings, TextSettings
from keras_figlang.runs.stage import Stage, damaged

BASE_PREFIX = "base-"


@dataclass(frozen=True)
class Int8Form:
    """A run's converted networks."""

    file: Path
    # Whether they run even where a GPU could run the Keras graph, as they must to be checked.
    beside_gpu: bool = False


@dataclass(frozen=True)
class NetworkRecord:
    folder: Path
    # Holds the vocabulary and the trunk. Members of an ensemble that have the same ones share it.
    base: Path
    settings: NetworkSettings
    text: TextSettings
    # Its place in its run.
    name: str
    int8: Int8Form | None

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
                "/".join(("model", *stage.path)),
                None,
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


# Networks, each with its weight in a sum.
Members = Sequence[tuple[float, NetworkRecord]]


def in_ensembles(members: Members) -> list[Members]:
    """In groups that read the same tokens through the same trunk."""
    groups = defaultdict(list)
    for weight, member in members:
        groups[member.base, member.text].append((weight, member))
    return list(groups.values())


def ensemble_key(members: Members) -> str:
    """Tells a run's ensembles apart."""
    return min(member.name for _, member in members)


def views_of(members: Members) -> list[View]:
    return sorted({view for _, member in members for view in member.settings.views})
