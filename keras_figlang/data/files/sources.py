"""Opening a file, standard input or a program's own rows as a table."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TextIO

from keras_figlang.data.files.delimited import Header
from keras_figlang.data.files.json_records import json_records
from keras_figlang.data.files.records import Record, Table, UsedNames
from keras_figlang.data.files.text import bounded_lines, encoding_of, open_bytes, read_block
from keras_figlang.errors import InputError

FORMATS = ("csv", "json", "text")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{|"|\]\s*$))')
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    **dict.fromkeys([b"\x1f\x8b", b"(\xb5/\xfd", b"\xfd7zXZ", b"BZh91AY"], "compressed. Unpack it"),
}


@dataclass(frozen=True)
class DataFile:
    """A file, or with None standard input. Its format and encoding are found unless given."""

    path: Path | None
    encoding: str | None = None
    format: str | None = None

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    @contextmanager
    def open(self, used: UsedNames) -> Iterator[Table]:
        with open_bytes(self.path) if self.path else nullcontext(sys.stdin.buffer) as file:
            try:
                yield self._table(file, used)
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{self.name} is not {error.encoding} text throughout. Save it as UTF-8, or "
                    "name its encoding with --encoding, such as cp1252."
                ) from error

    def _table(self, file: BinaryIO, used: UsedNames) -> Table:
        head = read_block(file)
        for mark, what in _OTHER_FILES.items():
            if head.startswith(mark):
                raise InputError(f"{self.name} is {what} first.")
        if not head.startswith((b"PK\x03\x04", b"PAR1\x15")):
            return self._text_table(file, head, used)
        if not file.seekable():
            raise InputError("An xlsx or Parquet file cannot come through a pipe. Give its name.")
        # Both are slow to import.
        if head.startswith(b"PK"):
            from keras_figlang.data.files.workbooks import workbook_table

            return workbook_table(file, self.name, used)
        from keras_figlang.data.files.parquet import parquet_table

        return parquet_table(file, self.name, used)

    def _text_table(self, file: BinaryIO, head: bytes, used: UsedNames) -> Table:
        encoding = self.encoding or encoding_of(_telling_block(file, head), self.name)
        try:
            text = io.TextIOWrapper(io.BufferedReader(_Rejoined(head, file)), encoding, newline="")
        except LookupError as error:
            raise InputError(f"--encoding {encoding} is not a known text encoding.") from error
        start = head.decode(encoding, "ignore")
        if start.startswith("\ufeff"):
            start = start[len(text.read(1)) :]
        table = self._parse(text, start, used)
        size = os.fstat(file.fileno()).st_size if self.path and file.seekable() else 0
        return replace(table, share_read=lambda: file.tell() / size if size else None)

    def _parse(self, text: TextIO, start: str, used: UsedNames) -> Table:
        by_content = "json" if _JSON_START.match(start) else None
        by_name = _SUFFIXES.get(self.path.suffix.casefold()) if self.path else None
        kind = self.format or by_content or by_name
        if kind == "json":
            return Table(self.name, json_records(text, self.name))
        lines, header = bounded_lines(text, self.name), Header.find(start, used)
        if kind == "csv" or (kind is None and _is_table(start, header, used)):
            return Table(self.name, header.records(lines, self.name), header.names)
        records = (
            Record(f"{self.name}, line {number}", {"text": line.strip()})
            for number, line in enumerate(lines, start=1)
            if line.strip()
        )
        return Table(self.name, records, ["text"])


@dataclass(frozen=True)
class Rows:
    """Records that a program already holds."""

    cells: Sequence[dict[str, Any]]
    name: str = "data"

    @contextmanager
    def open(self, used: UsedNames) -> Iterator[Table]:
        numbered = enumerate(self.cells, start=1)
        yield Table(self.name, (Record(f"{self.name}, row {n}", row) for n, row in numbered))


class Source(Protocol):
    @property
    def name(self) -> str: ...

    def open(self, used: UsedNames) -> AbstractContextManager[Table]: ...


def _telling_block(file: BinaryIO, head: bytes) -> bytes:
    """The first block that is not plain ASCII, which alone can show the encoding."""
    if not (head.isascii() and file.seekable()):
        return head
    place, blocks = file.tell(), iter(lambda: read_block(file), b"")
    telling = next((block for block in blocks if not block.isascii()), head)
    file.seek(place)
    return telling


def _is_table(start: str, header: Header, used: UsedNames) -> bool:
    """Whether text of no stated format has a header. A post may hold "text" between commas."""
    if len(used(header.names)) > 1 or not used(["text"]):
        return True
    lines = list(io.StringIO(start, newline=""))[: header.line]
    if len(header.names) < 2:
        return bool(used(header.names)) and not "".join(lines[:-1]).strip()
    # In prose, a space follows a comma.
    return header.fits_the_rows and f"{header.separator} " not in lines[-1]


class _Rejoined(io.RawIOBase):
    """A stream whose head has been read already."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)
