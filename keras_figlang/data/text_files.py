"""Users' text files, however they were saved."""

import io
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from keras_figlang.errors import InputError


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    text = charset_normalizer.from_bytes(
        content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if text is None:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return str(text)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    # Not str.splitlines: it also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        if stripped := line.strip():
            yield number, stripped
