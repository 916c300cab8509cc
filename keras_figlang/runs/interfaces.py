"""What every kind of model provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.stage import Stage

CountOrAll = Annotated[int, Field(ge=0)] | Literal["all"]


@dataclass(frozen=True)
class TrainingData:
    """All that a recipe may learn from. `validation` is for choosing, never for fitting."""

    target: Classes
    train: Sequence[Example]
    validation: Sequence[Example]
    seed: int


@dataclass(frozen=True)
class Plan:
    """What fitting will do, as headings and their text, and about how long it will take."""

    details: dict[str, str]
    seconds: float


class Predictor(ABC):
    """A trained model that reads raw conversations."""

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        """Probabilities shaped [rows, classes], in the order of `examples`."""


class Exportable(Predictor):
    """A predictor that can run without this package."""

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write a SavedModel that takes raw strings."""


class Recipe(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A description of how to train.

    Recipe files may leave fields out, so a field's default never changes once released.
    """

    @property
    @abstractmethod
    def short_name(self) -> str:
        """Names the run's default folder."""

    @property
    def paper_row(self) -> str | None:
        """The row of the paper's table that this recipe's score compares with."""
        return None

    @abstractmethod
    def plan(self, data: TrainingData, execution: Execution) -> Plan:
        """Describe the work, and refuse what cannot be done, without doing any of it."""

    @abstractmethod
    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        """Finish `stage`, going on from whatever an earlier attempt left there."""

    @abstractmethod
    def load(self, target: Classes, stage: Stage) -> Predictor:
        """The predictor of a finished stage. Reads nothing outside it."""
