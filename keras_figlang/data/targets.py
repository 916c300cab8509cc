"""What a task predicts, and how labels become arrays and back."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError


class Classes(BaseModel, frozen=True):
    """One label out of several. Of two, the second is the positive one."""

    kind: Literal["classes"] = "classes"
    names: tuple[str, ...]

    def parse(self, typed: object, *, where: str) -> str:
        """Return the class that `typed` names, whatever its letter case and spacing."""
        for name in self.names:
            if _spelling(name) == _spelling(str(typed)):
                return name
        raise InputError(f"{where}: unknown label {typed!r}. Use {' or '.join(self.names)}.")

    def encode(self, examples: Sequence[Example]) -> np.ndarray:
        """Class indices, shaped [rows]."""
        return np.array([self.names.index(str(row.label)) for row in examples], np.int32)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Class indices [rows] from probabilities [rows, classes]."""
        return probabilities.argmax(axis=-1)

    def describe(self, probabilities: np.ndarray) -> dict[str, Any]:
        """One row's probabilities [classes] as `figlang predict` prints them."""
        rounded = (round(float(value), 6) for value in probabilities)
        return {
            "label": self.names[self.decide(probabilities)],
            "probabilities": dict(zip(self.names, rounded, strict=True)),
        }


def _spelling(label: str) -> list[str]:
    return re.split(r"[\s_-]+", label.strip().casefold())
