"""What a task predicts, and how labels become arrays and back.

Labels, a model's outputs and its decisions are all arrays shaped [rows, outputs].
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError

DEFAULT_THRESHOLD = 0.5
LABEL_SEPARATOR = "; "
_NO_AND_YES = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


class _Named(BaseModel, frozen=True):
    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        return len(self.names)

    def _name(self, typed: object, where: str) -> str:
        """The name that `typed` spells, whatever its letter case and spacing."""
        for name in self.names:
            if _spelling(name) == _spelling(str(typed)):
                return name
        choices = " or ".join(self.names) if self.outputs == 2 else ", ".join(self.names)
        raise InputError(f"{where}: unknown label {typed!r}. Use {choices}.")

    def _by_name(self, probabilities: np.ndarray) -> dict[str, float]:
        rounded = (round(float(value), 6) for value in probabilities)
        return dict(zip(self.names, rounded, strict=True))


class Classes(_Named, frozen=True):
    """One label out of several. Of two, the second is the positive one."""

    kind: Literal["classes"] = "classes"
    metric: Literal["macro_f1", "f1"] = "macro_f1"

    def parse(self, typed: object, *, where: str) -> str:
        """Two classes may also be typed as 0 and 1, or as false and true."""
        index = _NO_AND_YES.get(str(typed).strip().casefold())
        if self.outputs == 2 and index is not None and str(typed) not in self.names:
            return self.names[index]
        return self._name(typed, where)

    def encode(self, examples: Sequence[Example]) -> np.ndarray:
        """One-hot. A row without a label is all zeros."""
        return _array([[row.label == name for name in self.names] for row in examples], self)

    def decide(self, outputs: np.ndarray, thresholds: Any = DEFAULT_THRESHOLD) -> np.ndarray:
        """The class whose probability is the greatest multiple of its threshold."""
        return np.eye(self.outputs, dtype=np.float32)[(outputs / thresholds).argmax(axis=-1)]

    def label(self, decision: np.ndarray) -> str:
        return self.names[decision.argmax()]

    def describe(self, outputs: np.ndarray, decision: np.ndarray) -> dict[str, Any]:
        """One row, as `figlang predict` prints it."""
        return {"label": self.label(decision), "probabilities": self._by_name(outputs)}

    def loss_weights(self, gold: np.ndarray, strength: float) -> np.ndarray:
        """Weights for each row and output. At `strength` 1, each class weighs the same in all."""
        rows = (gold @ gold.sum(axis=0)) ** -strength
        return np.repeat(rows[:, None] / rows.mean(), self.outputs, axis=1)


class LabelSet(_Named, frozen=True):
    """Any number of labels, none included."""

    kind: Literal["label-set"] = "label-set"
    metric: Literal["macro_f1"] = "macro_f1"

    def parse(self, typed: object, *, where: str) -> frozenset[str]:
        """A list, or a text with `;` or `,` between the labels. "none" is no labels."""
        parts = typed if isinstance(typed, list) else re.split("[;,]", str(typed))
        named = (part for part in parts if str(part).strip().casefold() not in ("", "none", "[]"))
        return frozenset(self._name(part, where) for part in named)

    def encode(self, examples: Sequence[Example]) -> np.ndarray:
        def marks(labels: object) -> list[bool]:
            if not isinstance(labels, frozenset):
                raise ValueError("A row that is not annotated is not a row with no labels.")
            return [name in labels for name in self.names]

        return _array([marks(row.label) for row in examples], self)

    def decide(self, outputs: np.ndarray, thresholds: Any = DEFAULT_THRESHOLD) -> np.ndarray:
        return (outputs > thresholds).astype(np.float32)

    def label(self, decision: np.ndarray) -> frozenset[str]:
        return frozenset(self.names[index] for index in np.flatnonzero(decision))

    def describe(self, outputs: np.ndarray, decision: np.ndarray) -> dict[str, Any]:
        return {"labels": sorted(self.label(decision)), "probabilities": self._by_name(outputs)}

    def loss_weights(self, gold: np.ndarray, strength: float) -> np.ndarray:
        """At `strength` 1, a label's rows weigh as much in all as the rows without it."""
        having = gold.sum(axis=0)
        odds_against = np.maximum(len(gold) - having, 1) / np.maximum(having, 1)
        weights = np.where(gold > 0, odds_against**strength, 1.0)
        return weights / weights.mean(axis=0)


class Score(BaseModel, frozen=True):
    """A number in a range."""

    kind: Literal["score"] = "score"
    metric: Literal["rmse"] = "rmse"
    low: float
    high: float

    @property
    def outputs(self) -> int:
        return 1

    def parse(self, typed: object, *, where: str) -> float:
        """A prediction may lie outside the range, so any finite number is taken."""
        with suppress(ValueError):
            if np.isfinite(number := float(str(typed).replace(",", "."))):
                return number
        raise InputError(f"{where}: {typed!r} is not a number.")

    def encode(self, examples: Sequence[Example]) -> np.ndarray:
        return _array([[row.label] for row in examples], self)

    def decide(self, outputs: np.ndarray, thresholds: Any = None) -> np.ndarray:
        return outputs.clip(self.low, self.high)

    def label(self, decision: np.ndarray) -> float:
        return round(float(decision[0]), 6)

    def describe(self, outputs: np.ndarray, decision: np.ndarray) -> dict[str, Any]:
        return {"score": self.label(decision)}

    def loss_weights(self, gold: np.ndarray, strength: float) -> np.ndarray:
        return np.ones_like(gold)


Target = Annotated[Classes | LabelSet | Score, Field(discriminator="kind")]


def has_two_classes(target: Target) -> bool:
    return isinstance(target, Classes) and target.outputs == 2


def _array(rows: list, target: Classes | LabelSet | Score) -> np.ndarray:
    return np.array(rows, np.float32).reshape(-1, target.outputs)


def _spelling(label: str) -> list[str]:
    return re.split(r"[\s_/-]+", label.strip().casefold())
