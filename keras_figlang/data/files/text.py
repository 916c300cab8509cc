"""Text, in the encodings that people save it in."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer

from keras_figlang.data.files.records import MAX_ROW_CHARACTERS, too_large
from keras_figlang.errors import InputError

BLOCK_BYTES = 2**16


def open_bytes(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_block(file: BinaryIO) -> bytes:
    """The next block, which ends between two characters."""
    block = bytearray(file.read(BLOCK_BYTES))
    while not block[-1:].isascii() and len(block) < 16 * BLOCK_BYTES and (pair := file.read(2)):
        block += pair
    return bytes(block)


def encoding_of(sample: bytes, name: object) -> str:
    # At this threshold no text is refused as too messy, which posts often are.
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=100
    ).best()
    if match is None:
        raise InputError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return match.encoding.replace("ascii", "utf_8")


def read_text(path: Path) -> str:
    """The whole of a small file."""
    with open_bytes(path) as file:
        content = file.read()
    return content.decode(encoding_of(content, path)).removeprefix("\ufeff")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        if stripped := line.strip():
            yield number, stripped


def bounded_lines(text: TextIO, name: str) -> Iterator[str]:
    lines = iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), "")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise too_large(f"{name}, line {number}")
        yield line
