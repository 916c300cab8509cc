"""One row of data."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

# A class, a set of labels, or a score.
Label = str | frozenset[str] | float
# With several heads, one for each.
HeadLabels = tuple[Label | None, ...]


@dataclass(frozen=True, slots=True)
class Example:
    """A response and the turns before it, oldest first.

    A label of `None` is "not annotated"; an empty set is "no labels". `teacher` is another model's
    output for the row, for a student to imitate.
    """

    id: str | int
    response: str
    context: tuple[str, ...] = ()
    label: Label | HeadLabels | None = None
    teacher: tuple[float, ...] | None = None
    # Each class's share of the annotators' votes, which training aims at in place of the label.
    soft_label: tuple[float, ...] | None = None
    # Whether a model picked it for labelling. Such rows are no fair sample, so none is scored.
    is_suggested: bool = False
    # Its cells in the columns that a user asked to keep.
    kept: Mapping[str, Any] | None = field(default=None, compare=False)

    def for_head(self, number: int) -> "Example":
        return replace(self, label=self.label[number]) if isinstance(self.label, tuple) else self


def with_head_labels(heads: Iterable[Iterable[Example]]) -> list[Example]:
    """From each head's copy of the same rows."""
    rows = []
    for copies in zip(*heads, strict=True):
        labels: Any = tuple(copy.label for copy in copies)
        rows.append(replace(copies[0], label=None if set(labels) == {None} else labels))
    return rows


def fingerprint(examples: Iterable[Example]) -> str:
    """A digest of the rows' content, whichever way their file was saved."""
    digest = hashlib.sha256()
    for example in examples:
        content = [example.response, example.context, example.label, *[True] * example.is_suggested]
        digest.update(json.dumps(content, default=sorted).encode())
    return digest.hexdigest()[:16]
