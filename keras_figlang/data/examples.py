"""One row of data."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

# A class, a set of labels, or a score.
Label = str | frozenset[str] | float


@dataclass(frozen=True, slots=True)
class Example:
    """A response and the turns before it, oldest first.

    A label of `None` is "not annotated"; an empty set is "no labels". `teacher` is another model's
    output for the row, for a student to imitate.
    """

    id: str | int
    response: str
    context: tuple[str, ...] = ()
    label: Label | None = None
    teacher: tuple[float, ...] | None = None
    # Each class's share of the annotators' votes, which training aims at in place of the label.
    soft_label: tuple[float, ...] | None = None


def fingerprint(examples: Iterable[Example]) -> str:
    """A digest of the rows' content, whichever way their file was saved."""
    digest = hashlib.sha256()
    for example in examples:
        content = [example.response, example.context, example.label]
        digest.update(json.dumps(content, default=sorted).encode())
    return digest.hexdigest()[:16]
