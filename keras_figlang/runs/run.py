"""A run: one self-contained folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError
from keras_figlang.runs.stage import Stage, damaged, read_json

FORMAT_VERSION = 1
RECORD_FILE = "run.json"


class RunSettings(BaseModel, frozen=True):
    """Everything that makes one run differ from another."""

    task: str
    target: Target
    data: str
    limit: int | None
    seed: int
    recipe: dict[str, Any]


class Record(BaseModel, frozen=True):
    """The content of `run.json`."""

    format_version: int = FORMAT_VERSION
    package_version: str
    settings: RunSettings
    # Positions among the task's training rows, from 0.
    validation_rows: tuple[int, ...]


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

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
    def settings(self) -> RunSettings:
        return self.record.settings

    @property
    def model(self) -> Stage:
        return Stage(self.folder / "model", logs=self.folder / "logs")

    @property
    def saved_model(self) -> Path:
        return self.folder / "saved_model"

    def owns(self, path: Path) -> bool:
        """Whether `path` is, or is inside, something that training wrote."""
        parts = (self.folder / RECORD_FILE, self.model.folder, self.model.logs, self.saved_model)
        return any(path.resolve().is_relative_to(part.resolve()) for part in parts)
