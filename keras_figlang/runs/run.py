"""A run: one self-contained folder."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from keras_figlang.data.files.records import name_key
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.targets import Score, Target
from keras_figlang.errors import InputError
from keras_figlang.runs.calibration import Calibration
from keras_figlang.runs.execution import PRECISIONS
from keras_figlang.runs.operating_point import OperatingPoint
from keras_figlang.runs.quantization import Quantization
from keras_figlang.runs.stage import Stage, damaged, read_json

FORMAT_VERSION = 3
RECORD_FILE = "run.json"


def head_stage(number: int) -> str:
    return f"head-{number + 1}"


class Head(BaseModel, frozen=True):
    """The settings that each of a run's heads has to itself."""

    task: str
    target: Target
    operating_point: OperatingPoint | None = None


class RunSettings(BaseModel, frozen=True):
    """Everything that makes one run differ from another."""

    task: str
    target: Target
    # A digest of the training rows. Empty for a Hugging Face classifier.
    data: str
    limit: int | None
    seed: int
    recipe: dict[str, Any]
    # Only for a user's own data. `task` is then its file's name.
    columns: Columns | None = None
    # A digest of the rows of `--unlabelled`.
    unlabelled: str | None = None
    calibrate: bool = True
    # A digest of the encoders that are local folders, whose content can change under one name.
    encoder_weights: str | None = None
    # Digests of the rows of `--dev`, and of a split column. A new setting must be left out while
    # it is unset, or it would change the `digest` of every earlier run.
    dev: str | None = Field(default=None, exclude_if=lambda value: value is None)
    splits: str | None = Field(default=None, exclude_if=lambda value: value is None)
    # By label column, if there are several. `target` is then the first one's.
    heads: dict[str, Head] = Field(default={}, exclude_if=lambda heads: not heads)
    # Set by `figlang tune`.
    operating_point: OperatingPoint | None = Field(
        default=None, exclude_if=lambda value: value is None
    )


class Record(BaseModel, frozen=True):
    """The content of `run.json`."""

    format_version: int = FORMAT_VERSION
    package_version: str
    settings: RunSettings
    # Positions from 0, in the dev file if there is one, or else in the training file.
    validation_rows: tuple[int, ...]
    # Where a user's own data was, so that its validation rows can be found again.
    data_file: DataFile | None = None
    more_data_files: tuple[DataFile | None, ...] = Field(
        default=(), exclude_if=lambda files: not files
    )
    dev_file: DataFile | None = None
    unlabelled_file: DataFile | None = None
    # Where a model that was made elsewhere came from. No name in its recipe is then looked up.
    origin: str | None = Field(default=None, exclude_if=lambda value: value is None)
    # Whether it is a copy that the user made of such a model, and so not in the cache.
    is_local: bool = Field(default=False, exclude_if=lambda value: not value)
    # The label column of the head that is picked.
    head: str | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def files(self) -> list[DataFile | None]:
        return [self.data_file, *self.more_data_files, self.dev_file, self.unlabelled_file]


@dataclass(frozen=True)
class Run:
    """With one of several heads picked, it stands for a run of that target alone."""

    folder: Path
    record: Record
    # Whether `record` picks a head, or has other names for the labels, unlike the folder's.
    is_view: bool = False
    # Whether to predict with the Keras graph, even if the run has an int8 form.
    in_float32: bool = False

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / RECORD_FILE
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {RECORD_FILE}.")
        stored = read_json(path)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise damaged(path)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade keras_figlang."
            )
        try:
            return cls(folder, Record.model_validate(stored))
        except ValidationError as error:
            raise damaged(path) from error

    @property
    def name(self) -> str:
        """As the user knows it."""
        return str(self.folder if self.record.is_local else self.record.origin or self.folder)

    @cached_property
    def settings(self) -> RunSettings:
        whole, head = self.record.settings, self.record.head
        if head is None:
            return whole
        own = {
            "heads": {},
            "recipe": whole.recipe["heads"][self.head_number],
            "columns": whole.columns and whole.columns.with_roles(label=head),
        }
        return whole.model_copy(update=own | dict(whole.heads[head]))

    @property
    def heads(self) -> dict[str, "Run"]:
        """By label column. A run of one target is its own head, under the name ""."""
        return {name: self._viewed(head=name) for name in self.settings.heads} or {"": self}

    @property
    def head_number(self) -> int:
        return list(self.record.settings.heads).index(self.record.head) if self.record.head else 0

    @property
    def whole(self) -> "Run":
        return self._viewed(head=None) if self.record.head else self

    def head(self, column: str | None) -> "Run":
        """The head of a label column. A run of one target needs none to be named."""
        heads, columns = self.heads, self.settings.columns
        if "" in heads:
            own = self.record.head or (columns and columns.label)
            if column is None or name_key(column) == name_key(own or "label"):
                return self
            raise InputError(f"{self.name} has one head. Leave out --label-column.")
        for name, head in heads.items():
            if name_key(name) == name_key(column or ""):
                return head
        problem = f"no head {column!r}" if column else "several heads"
        raise InputError(
            f"{self.name} has {problem}. Pick one with --label-column: {', '.join(heads)}."
        )

    def narrowed(self, column: str | None, labels: Mapping[str, object] | None) -> "Run":
        """With any head picked, and any labels mapped, which needs one head."""
        run = self.head(column) if column or labels else self
        return run.with_labels(labels) if labels else run

    def head_if_any(self, column: str | None) -> "Run":
        """Where a label column may as well be one of a new file's."""
        return (
            self.head(column)
            if name_key(column or "") in map(name_key, self.settings.heads)
            else self
        )

    def with_settings(self, **changes: Any) -> "Run":
        """Of the picked head, if there is one. Its folder does not change."""
        whole, head = self.record.settings, self.record.head
        if head:
            changes = {"heads": whole.heads | {head: whole.heads[head].model_copy(update=changes)}}
        return self._viewed(settings=whole.model_copy(update=changes))

    def _viewed(self, **changes: Any) -> "Run":
        return replace(self, record=self.record.model_copy(update=changes), is_view=True)

    def _own(self, name: str) -> Stage:
        stage = Stage(self.folder / name, logs=self.folder / "logs")
        return stage.child(head_stage(self.head_number)) if self.record.head else stage

    @property
    def model(self) -> Stage:
        return self._own("model")

    @property
    def stages(self) -> list[Stage]:
        """Of the whole run, since a head's network is shared."""
        return self.model.root.finished_stages()

    @property
    def saved_model(self) -> Path:
        return self.folder / "saved_model"

    @property
    def model_card(self) -> Path:
        return self.folder / "model_card.md"

    @property
    def row_hashes(self) -> Path:
        """The `fitted` rows, a teacher's too, and `validation` and `test` rows. Since format 3."""
        return self.folder / "row_hashes.npz"

    @property
    def held_out(self) -> Path:
        """The held-out rows' `outputs` and `gold`, and any cross-fitted `decisions`. Likewise."""
        return (self.model.folder if self.record.head else self.folder) / "held_out.npz"

    @property
    def report(self) -> Path:
        """It quotes posts, so it lies outside the folder, which people share."""
        if self.name == self.record.origin:
            return Path(f"{self.folder.name}.report.html")
        folder = self.folder if self.folder.name not in ("", "..") else self.folder.resolve()
        return folder.with_name(f"{folder.name}.report.html")

    @property
    def needs_calibration(self) -> bool:
        """Format 1 has none, nor has a model whose rows are unknown, nor a score."""
        recorded = self.record.format_version > 1 and bool(self.settings.data)
        return recorded and not isinstance(self.settings.target, Score)

    @property
    def has_tf_hub_encoder(self) -> bool:
        manifests = (stage.manifest() for stage in self.stages)
        return any(
            each["network"]["encoder"].get("sealed") for each in manifests if "network" in each
        )

    def with_labels(self, names: Mapping[str, object]) -> "Run":
        """The same run, in which some labels go by other names. Its folder does not change."""
        if isinstance(self.settings.target, Score):
            raise InputError(f"{self.name} predicts a score, which has no labels to map.")
        old, point = self.settings.target, self.settings.operating_point
        new = old.renamed(names)
        point = point and point.model_copy(
            update={"label": new.names[old.names.index(point.label)]}
        )
        return self.with_settings(target=new, operating_point=point)

    @property
    def calibration_stage(self) -> Stage:
        return self._own("calibration")

    def calibration(self) -> Calibration | None:
        if not self.needs_calibration:
            return None
        try:
            return Calibration.model_validate(self.calibration_stage.manifest())
        except ValidationError as error:
            raise damaged(self.calibration_stage.folder) from error

    @property
    def quantization(self) -> Quantization:
        return Quantization(Stage(self.folder / "quantization", logs=self.folder / "logs"))

    @property
    def precision(self) -> str:
        """That of its networks' predictions on a CPU."""
        return "float32" if self.in_float32 else self.quantization.precision

    def with_precision(self, precision: str | None) -> "Run":
        if precision not in (None, *PRECISIONS):
            raise InputError(
                f"precision cannot be {precision!r}. Choose from {', '.join(PRECISIONS)}."
            )
        return self if precision is None else replace(self, in_float32=precision == "float32")

    def digest(self) -> str:
        """Differs between finished runs that predict differently, wherever they lie."""
        manifests = [stage.manifest() for stage in self.stages]
        # Other weights show in the manifests' losses, and students store their teacher's digest.
        settings = self.settings.model_dump_json(
            exclude={"encoder_weights": True, "columns": {"split"}}
        )
        content = [settings, manifests, *(repr(head.calibration()) for head in self.heads.values())]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    @property
    def parts(self) -> list[Path]:
        """All that training writes in the folder."""
        parts = [self.folder / RECORD_FILE, self.model.folder, self.model.logs, self.saved_model]
        return [
            *parts,
            self.calibration_stage.folder,
            self.quantization.stage.folder,
            self.model_card,
            self.row_hashes,
            self.held_out,
        ]

    def owns(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(part.resolve()) for part in self.parts)
