"""A run: one self-contained folder."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.targets import Score, Target
from keras_figlang.errors import InputError
from keras_figlang.runs.calibration import Calibration
from keras_figlang.runs.stage import Stage, damaged, read_json

FORMAT_VERSION = 3
RECORD_FILE = "run.json"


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


class Record(BaseModel, frozen=True):
    """The content of `run.json`."""

    format_version: int = FORMAT_VERSION
    package_version: str
    settings: RunSettings
    # Positions from 0, in the dev file if there is one, or else in the training file.
    validation_rows: tuple[int, ...]
    # Where a user's own data was, so that its validation rows can be found again.
    data_file: DataFile | None = None
    dev_file: DataFile | None = None
    unlabelled_file: DataFile | None = None
    # Where a model that was made elsewhere came from. No name in its recipe is then looked up.
    origin: str | None = Field(default=None, exclude_if=lambda value: value is None)


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    # Whether `record` has other names for the labels than the folder has.
    is_relabelled: bool = False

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
        return self.record.origin or str(self.folder)

    @property
    def settings(self) -> RunSettings:
        return self.record.settings

    @property
    def model(self) -> Stage:
        return Stage(self.folder / "model", logs=self.folder / "logs")

    @property
    def saved_model(self) -> Path:
        return self.folder / "saved_model"

    @property
    def model_card(self) -> Path:
        return self.folder / "model_card.md"

    @property
    def row_hashes(self) -> Path:
        """Of the `fitted` rows, a teacher's too, and the `validation` rows. From format 3."""
        return self.folder / "row_hashes.npz"

    @property
    def held_out(self) -> Path:
        """The held-out rows' `outputs` and `gold`, and any cross-fitted `decisions`. Likewise."""
        return self.folder / "held_out.npz"

    @property
    def report(self) -> Path:
        """It quotes posts, so it lies outside the folder, which people share."""
        if self.record.origin:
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
        manifests = (stage.manifest() for stage in self.model.finished_stages())
        return any(
            each["network"]["encoder"].get("sealed") for each in manifests if "network" in each
        )

    def with_labels(self, names: Mapping[str, object]) -> "Run":
        """The same run, in which some labels go by other names. Its folder does not change."""
        if isinstance(self.settings.target, Score):
            raise InputError(f"{self.name} predicts a score, which has no labels to map.")
        settings = self.settings.model_copy(update={"target": self.settings.target.renamed(names)})
        return Run(self.folder, self.record.model_copy(update={"settings": settings}), True)

    @property
    def calibration_stage(self) -> Stage:
        return Stage(self.folder / "calibration", logs=self.folder / "logs")

    def calibration(self) -> Calibration | None:
        if not self.needs_calibration:
            return None
        try:
            return Calibration.model_validate(self.calibration_stage.manifest())
        except ValidationError as error:
            raise damaged(self.calibration_stage.folder) from error

    def digest(self) -> str:
        """Differs between finished runs that predict differently, wherever they lie."""
        manifests = [stage.manifest() for stage in self.model.finished_stages()]
        # Other weights show in the manifests' losses, and students store their teacher's digest.
        settings = self.settings.model_dump_json(
            exclude={"encoder_weights": True, "columns": {"split"}}
        )
        content = [settings, manifests, repr(self.calibration())]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    def owns(self, path: Path) -> bool:
        """Whether `path` is, or is inside, something that training wrote."""
        parts = [self.folder / RECORD_FILE, self.model.folder, self.model.logs, self.saved_model]
        parts += [self.calibration_stage.folder, self.model_card, self.row_hashes, self.held_out]
        return any(path.resolve().is_relative_to(part.resolve()) for part in parts)
