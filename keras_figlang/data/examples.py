"""One row of data."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    """A response and the turns before it, oldest first. A label of `None` is "not annotated"."""

    id: str | int
    response: str
    context: tuple[str, ...] = ()
    label: str | None = None


def fingerprint(examples: Iterable[Example]) -> str:
    """A digest of the rows' content, whichever way their file was saved."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(json.dumps([example.response, example.context, example.label]).encode())
    return digest.hexdigest()[:16]
