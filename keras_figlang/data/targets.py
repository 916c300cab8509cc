"""What a task predicts, and how labels become arrays and back.

Labels, a model's outputs and its decisions are all arrays shaped [rows, outputs].
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from keras_figlang.data.examples import Example
from keras_figlang.data.spelling import (
    label_key,
    label_list,
    number,
    only_item,
    saying_yes,
    truth,
)
from keras_figlang.errors import InputError

DEFAULT_THRESHOLD = 0.5
LABEL_SEPARATOR = "; "
Typed = bool | int | float | str


class _Named(BaseModel, frozen=True):
    names: tuple[str, ...]
    # The labels as a file held them, if some were booleans or numbers.
    values: tuple[Typed, ...] = ()

    @property
    def outputs(self) -> int:
        return len(self.names)

    def index(self, typed: object) -> int | None:
        """The number of the label that `typed` spells, whatever its letter case and spacing."""
        keys = list(map(label_key, self.names))
        # A run may know by its number a class that this file names.
        for key in (label_key(typed), str(getattr(typed, "code", ""))):
            if key in keys:
                return keys.index(key)
        return None

    def name(self, typed: object, where: str) -> str:
        if (index := self.index(typed)) is None:
            choices = " or ".join(self.names) if self.outputs == 2 else ", ".join(self.names)
            raise InputError(f"{where}: unknown label {typed!r}. Use {choices}.")
        return self.names[index]

    def renamed(self, names: Mapping[str, object]) -> Self:
        new = {self.name(old, "--map-label"): str(name) for old, name in names.items()}
        renamed = tuple(new.get(name, name) for name in self.names)
        if len(set(map(label_key, renamed)) - {""}) < self.outputs:
            raise InputError(f"--map-label must leave each label a name of its own: {renamed}.")
        return self.model_copy(update={"names": renamed, "values": ()})

    def _as_typed(self, decision: np.ndarray) -> list[Typed]:
        return [(self.values or self.names)[index] for index in np.flatnonzero(decision).tolist()]

    def _by_name(self, probabilities: np.ndarray) -> dict[str, float]:
        rounded = (round(value, 6) for value in probabilities.tolist())
        return dict(zip(self.names, rounded, strict=True))


class Classes(_Named, frozen=True):
    """One label out of several."""

    kind: Literal["classes"] = "classes"
    metric: Literal["macro_f1", "f1", "accuracy"] = "macro_f1"
    # Of two. It is the second, unless mapping has given the first a name that says yes.
    positive: Literal[0, 1] = Field(default=1, exclude_if=bool)

    def renamed(self, names: Mapping[str, object]) -> Self:
        new = super().renamed(names)
        yes = saying_yes(*new.names) if self.outputs == 2 else None
        is_news = yes is not None and yes != saying_yes(*self.names)
        return new.model_copy(update={"positive": yes}) if is_news else new

    def index(self, typed: object) -> int | None:
        """Two classes may also be typed as no and yes, such as 0 and 1, if one of them says yes."""
        index = super().index(typed)
        if index is not None or self.outputs != 2 or (said := truth(typed)) is None:
            return index
        yes = saying_yes(*self.names)
        if yes is None or set(map(number, self.names)) not in ({None}, {0, 1}):
            return None
        return yes if said else 1 - yes

    def parse(self, typed: object, *, where: str) -> str:
        return self.name(only_item(typed), where)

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
        return {"label": self._as_typed(decision)[0], "probabilities": self._by_name(outputs)}

    def loss_weights(self, gold: np.ndarray, strength: float) -> np.ndarray:
        """Weights for each row and output. At `strength` 1, each class weighs the same in all."""
        rows = (gold @ gold.sum(axis=0)) ** -strength
        return np.repeat(rows[:, None] / rows.mean(), self.outputs, axis=1)


class LabelSet(_Named, frozen=True):
    """Any number of labels, none included."""

    kind: Literal["label-set"] = "label-set"
    metric: Literal["macro_f1", "micro_f1"] = "macro_f1"
    # Whether a row has a 0 or a 1 for each label in turn. Unless set, it is not stored.
    multi_hot: bool = Field(default=False, exclude_if=lambda multi_hot: not multi_hot)

    def parse(self, typed: object, *, where: str) -> frozenset[str]:
        marks = list(map(truth, label_list(typed))) if self.multi_hot else []
        if len(marks) == self.outputs and None not in marks:
            return frozenset(itertools.compress(self.names, marks))
        # A name may hold a comma, but "1,0" is two labels.
        is_one_name = self.index(typed) is not None and number(typed) is None
        items = [typed] if is_one_name else label_list(typed)
        return frozenset(self.name(item, where) for item in items)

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
        return {"labels": self._as_typed(decision), "probabilities": self._by_name(outputs)}

    def loss_weights(self, gold: np.ndarray, strength: float) -> np.ndarray:
        """At `strength` 1, a label's rows weigh as much in all as the rows without it."""
        having = gold.sum(axis=0)
        odds_against = np.maximum(len(gold) - having, 1) / np.maximum(having, 1)
        weights = 1 + gold * (odds_against**strength - 1)
        return weights / weights.mean(axis=0)


class Score(BaseModel, frozen=True):
    """A number in a range."""

    kind: Literal["score"] = "score"
    metric: Literal["rmse", "mae"] = "rmse"
    low: float
    high: float
    # A network's output is in these units, so that it learns a score of any size as readily.
    spread: float = 1.0

    @property
    def outputs(self) -> int:
        return 1

    def parse(self, typed: object, *, where: str) -> float:
        """A prediction may lie outside the range, so any finite number is taken."""
        if (value := number(typed)) is None:
            raise InputError(f"{where}: {typed!r} is not a number.")
        return value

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


def positive_output(target: Target) -> int | None:
    """Of two classes, or of a label set of one label."""
    if isinstance(target, Classes):
        return target.positive if target.outputs == 2 else None
    return 0 if isinstance(target, LabelSet) and target.outputs == 1 else None


def output_spans(targets: Iterable[Target]) -> list[slice]:
    """Where each head's outputs lie, when they stand side by side."""
    ends = itertools.accumulate((target.outputs for target in targets), initial=0)
    return [slice(*span) for span in itertools.pairwise(ends)]


def corresponding_outputs(old: Target, new: Target) -> dict[int, int]:
    """For each of the new outputs that means the same as an old one, the old one's number.

    Labels correspond by name. Of two classes, the one that says yes goes with the one that does.

    >>> corresponding_outputs(Classes(names=("a", "b", "c")), Classes(names=("C", "d", "A")))
    {0: 2, 2: 0}
    >>> ironic = Classes(names=("plain", "irony"))
    >>> [corresponding_outputs(ironic, Classes(names=names)) for names in (("1", "0"), ("x", "y1"))]
    [{0: 1, 1: 0}, {}]
    >>> corresponding_outputs(ironic, Classes(names=("1", "2", "3")))
    {}
    """
    if isinstance(old, Score) and isinstance(new, Score):
        # A small file may not reach the ends of its scale.
        return {0: 0} if old.low <= new.low and new.high <= old.high else {}
    if isinstance(old, Score) or isinstance(new, Score) or type(old) is not type(new):
        return {}
    # "1" says yes only beside a no.
    index = (
        old.index
        if new.outputs == 2 and None not in map(truth, new.names)
        else partial(_Named.index, old)
    )
    found = {n: at for n, name in enumerate(new.names) if (at := index(name)) is not None}
    if not (has_two_classes(old) and has_two_classes(new)):
        return found
    yes = saying_yes(*old.names), saying_yes(*new.names)
    if not found and None in yes:
        return {}
    swapped = any(number != at for number, at in found.items()) if found else yes[0] != yes[1]
    return {0: 1, 1: 0} if swapped else {0: 0, 1: 1}


def _array(rows: list, target: Classes | LabelSet | Score) -> np.ndarray:
    return np.array(rows, np.float32).reshape(-1, target.outputs)


def soft_labels(target: Target, examples: Sequence[Example], teacher_share: float) -> np.ndarray:
    """Gold labels moved that far towards a teacher's outputs, or without a label the outputs."""
    targets = np.zeros((len(examples), target.outputs), np.float32)
    labelled = [n for n, row in enumerate(examples) if row.label is not None or not row.teacher]
    targets[labelled] = target.encode([examples[n] for n in labelled])
    for row_target, row in zip(targets, examples, strict=True):
        if row.soft_label:
            row_target[:] = row.soft_label
        if row.teacher:
            row_target += (1 if row.label is None else teacher_share) * (row.teacher - row_target)
    return targets
