"""Opening a file, standard input or a program's own rows as a table."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Protocol, TextIO

from keras_figlang.data.files import compression
from keras_figlang.data.files.delimited import Header
from keras_figlang.data.files.json_records import JSON_START, json_records
from keras_figlang.data.files.records import Record, Table, UsedNames
from keras_figlang.data.files.streams import Stream
from keras_figlang.data.files.text import bounded_lines, encoding_of, newline_of, open_bytes
from keras_figlang.errors import InputError

FORMATS = ("csv", "json", "text")
# What a table's header, separator and quoting are judged by.
_START_BYTES = 2**20
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_NEED_SEEKING = (b"PK\x03\x04", b"PAR1\x15")
_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV first",
    rb"(?s)7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]{2}|.{257}ustar\x0000": "an archive. Unpack it",
    rb"%PDF-\d": "a PDF. Save its posts as CSV first",
}
_OTHER_TEXTS = {
    r"(?is)\s*(<!--.*?-->\s*)?<(!doctype html|html\b|head>)": (
        "a web page, as a failed download or a sign-in leaves. Download the file itself"
    ),
    r"\s*<\?xml ": "XML, which is also what a failed download may leave. Save its posts as CSV",
    r"version https://git-lfs": "a Git LFS pointer. Fetch the file with 'git lfs pull'",
}


@dataclass(frozen=True)
class DataFile:
    """A file, or with None standard input. Its format and encoding are found unless given."""

    path: Path | None
    encoding: str | None = None
    format: str | None = None
    # Its first line is a row, and its columns are named by their positions.
    no_header: bool = False

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"The format cannot be {self.format!r}. Use {', '.join(FORMATS)}.")

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    @property
    def stem(self) -> str:
        return compression.without_suffix(self.path).stem if self.path else ""

    @contextmanager
    def open(self, used: UsedNames, headerless_width: int = 0) -> Iterator[Table]:
        """A table of `headerless_width` columns in which no header is found has none."""
        with open_bytes(self.path) if self.path else nullcontext(sys.stdin.buffer) as file:
            try:
                yield self._table(file, used, headerless_width)
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{self.name} is not {error.encoding} text throughout. Save it as UTF-8, or "
                    "name its encoding with --encoding, such as cp1252."
                ) from error

    def _table(self, file: BinaryIO, used: UsedNames, headerless_width: int) -> Table:
        stream = packed = Stream(file)
        inner_name = compression.without_suffix(self.path) if self.path else PurePath()
        if opener := compression.opener_for(stream.head):
            unpacked = opener(io.BufferedReader(packed))
            stream = Stream(compression.Unpacked(unpacked, lambda: packed.delivered, self.name))
        elif stream.head.startswith(_NEED_SEEKING):
            if not file.seekable():
                raise InputError(
                    "An xlsx, Parquet or zip file cannot come through a pipe. Give its name."
                )
            is_zip = stream.head.startswith(b"PK")
            if not (member := is_zip and compression.only_member(file, self.name)):
                return self._binary_table(file, used, is_zip, headerless_width)
            stream, inner_name = Stream(member[0]), member[1]
        if stream.head.startswith(_NEED_SEEKING) or compression.opener_for(stream.head):
            raise InputError(f"{self.name} holds a file that is not text. Unpack it first.")
        self._refuse(_OTHER_FILES, stream.head)
        text, start = self._decode(stream)
        table = self._parse(text, start, inner_name.suffix, used, headerless_width)
        size = os.fstat(file.fileno()).st_size if self.path and file.seekable() else 0

        def share_read() -> float | None:
            position = packed.delivered if opener else file.tell()
            return position / size * stream.delivered / stream.taken

        table = replace(table, is_paused=stream.is_paused)
        return replace(table, share_read=share_read) if size else table

    def _binary_table(self, file: BinaryIO, used: UsedNames, is_zip: bool, width: int) -> Table:
        # Both are slow to import.
        if is_zip:
            from keras_figlang.data.files.workbooks import workbook_table

            return workbook_table(file, self.name, used, self.no_header, width)
        from keras_figlang.data.files.parquet import parquet_table

        return parquet_table(file, self.name, used)

    def _decode(self, stream: Stream) -> tuple[TextIO, str]:
        """The text, and its start."""
        # The head is large, and is not needed again.
        head, stream.head = stream.head, b""
        # One flag covers all of a command's files, and some may say themselves what they are.
        stated = None if head.startswith(codecs.BOM_UTF8) else self.encoding
        encoding = stated or encoding_of(head, self.name, is_whole=stream.is_whole, flag=True)
        try:
            start = head[:_START_BYTES].decode(encoding, "ignore")
        except LookupError as error:
            raise InputError(f"--encoding {encoding} is not a known text encoding.") from error
        text = io.TextIOWrapper(io.BufferedReader(stream), encoding, newline=newline_of(start))
        return text, start[len(text.read(1)) :] if start.startswith("\ufeff") else start

    def _parse(self, text: TextIO, start: str, suffix: str, used: UsedNames, width: int) -> Table:
        if not self.format:
            self._refuse(_OTHER_TEXTS, start)
        by_content = "json" if JSON_START.match(start) else None
        kind = self.format or by_content or _SUFFIXES.get(suffix.casefold())
        if kind == "json":
            return Table(self.name, json_records(text, self.name, used))
        lines = bounded_lines(text, self.name)
        if kind != "text":
            header = Header.absent(start) if self.no_header else Header.find(start, used)
            if width > 1 and header.line and not used(header.names):
                header = like if len((like := Header.absent(start)).names) == width else header
            if kind == "csv" or not header.line or _is_table(start, header, used):
                records = header.records(lines, start, self.name)
                return Table(self.name, records, header.names, by_position=not header.line)
        records = (
            Record(f"{self.name}, line {number}", {"text": post})
            for number, line in enumerate(lines, start=1)
            if (post := line.lstrip("\ufeff").strip())
        )
        return Table(self.name, records, ["text"])

    def _refuse(self, marks: dict[Any, str], start: str | bytes) -> None:
        for mark, what in marks.items():
            if re.match(mark, start):
                raise InputError(f"{self.name} is {what}.")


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


def _is_table(start: str, header: Header, used: UsedNames) -> bool:
    """Whether text of no stated format has a header. A post may hold "text" between commas."""
    if len(used(header.names)) > 1 or not used(["text"]):
        return True
    every_line = list(io.StringIO(start, newline=newline_of(start)))
    lines = every_line[: header.line]
    if len(header.names) < 2:
        return bool(used(header.names)) and not "".join(lines[:-1]).strip()
    # Down a pipe, the header may come before any row.
    is_alone = len(every_line) == 1 and bool(used(header.names))
    # In prose, a space follows a comma.
    return (header.fits_the_rows or is_alone) and f"{header.separator} " not in lines[-1]
