"""Text, in the encodings and with the line ends that people save it with."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from keras_figlang.data.files.records import MAX_ROW_CHARACTERS, too_large
from keras_figlang.errors import InputError

# The codec for each of chardet's answers that we act on.
_READ_AS = {"ascii": "utf-8", "iso8859-1": "cp1252", "cp1252": "cp1252"} | {
    name: name for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
}
# A short Western text can look like one of these, so the user is asked.
_SUGGESTED = "cp1251 cp1253 cp1255 cp1256 mac-roman gb18030 big5hkscs cp932 cp949"
# In UTF-8: an accented letter, a curly quote or a dash, an emoji, or two letters of another script.
_SURELY_UTF_8 = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|\xf0\x9f[\x80-\xbf]{2}"
    rb"|([\xc6-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
)


def open_bytes(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def encoding_of(sample: bytes, name: object, *, is_whole: bool = True, flag: bool = False) -> str:
    """`flag` says that the file is one that --encoding applies to."""
    found = chardet.detect(
        sample,
        # Given more than it may look at, chardet allows for a character that is cut in half.
        max_bytes=max(1, len(sample) - (not is_whole)),
        compat_names=False,
        include_encodings=[*_READ_AS, *_SUGGESTED.split()],
    )["encoding"]
    # It has no answer for text that is rich in control characters.
    encoding = _READ_AS.get(found or "utf-8")
    is_mixed = (encoding or found) in ("cp1252", "mac-roman") and _SURELY_UTF_8.search(sample)
    if encoding and not is_mixed:
        return encoding
    problem, other = (
        ("mixes UTF-8 with another encoding", "cp1252") if is_mixed else (f"may be {found}", found)
    )
    advice = f", or if it is all {other}, pass --encoding {other}" * flag
    raise InputError(f"{name} {problem}{_first_stray(sample)}. Save it as UTF-8{advice}.")


def _first_stray(sample: bytes) -> str:
    try:
        sample.decode()
    except UnicodeDecodeError as error:
        line = sample.count(b"\n", 0, error.start) + 1
        return f": line {line} is the first that is not UTF-8"
    return ""


def read_text(path: Path) -> str:
    """The whole of a small file."""
    with open_bytes(path) as file:
        content = file.read()
    try:
        return content.decode(encoding_of(content, path)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not {error.encoding} text. Save it as UTF-8.") from error


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        if stripped := line.lstrip("\ufeff").strip():
            yield number, stripped


def newline_of(start: str) -> str:
    """As `open` takes it. A lone carriage return ends a line only if the first line ends so."""
    first = re.search(r"\r+\n|[\r\n]", start)
    return "" if first and first[0] == "\r" else "\n"


def bounded_lines(text: TextIO, name: str) -> Iterator[str]:
    lines = iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), "")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise too_large(f"{name}, line {number}")
        yield line
