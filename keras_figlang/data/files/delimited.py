"""Tables of text, as programs and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from keras_figlang.data.files.records import (
    MAX_ROW_CHARACTERS,
    TITLE_LINES,
    Record,
    UsedNames,
    find_header,
    under_header,
)
from keras_figlang.data.files.text import read_text
from keras_figlang.errors import InputError

_SEPARATORS = ",;\t|"
# For a table of one column, whose texts may hold any of the others without quotes.
_NO_SEPARATOR = "\x1f"
_FORMULA_STARTS = ("=", "+", "-", "@")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))


@dataclass(frozen=True)
class Header:
    # Its last line, counted from 1.
    line: int
    separator: str
    names: list[str]
    # Whether rows follow, and the first few are as wide as it is.
    fits_the_rows: bool = False

    @classmethod
    def find(cls, start: str, used: UsedNames) -> Self:
        """In the `start` of a file. The header also shows the separator."""
        found, others = [], []
        for separator in _SEPARATORS:
            rows = cls._each_row(start, separator)
            number = find_header([row.names for row in rows], used)
            found += [] if number is None else [rows[number]]
            others += rows
        if found:
            header = max(found, key=lambda row: (len(used(row.names)), -row.line, len(row.names)))
        else:
            # The first row of the commonest shape, for a message to list its names.
            shapes = Counter((row.separator, len(row.names)) for row in others if row.names[1:])
            none = cls(1, ",", [])
            header = max(
                others, key=lambda row: shapes[row.separator, len(row.names)], default=none
            )
        return header if len(header.names) > 1 else replace(header, separator=_NO_SEPARATOR)

    @classmethod
    def _each_row(cls, start: str, separator: str) -> list[Self]:
        """The first rows that are not empty, each as if it were the header."""
        text = io.StringIO(start, newline="")
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        rows = [
            (reader.line_num, row) for row in itertools.islice(filter(None, reader), TITLE_LINES)
        ]
        widths = [len(row) for _, row in rows]
        return [
            cls(
                line, separator, list(map(str.strip, row)), set(widths[n + 1 : n + 4]) == {len(row)}
            )
            for n, (line, row) in enumerate(rows)
        ]

    def records(self, lines: Iterable[str], name: str) -> Iterator[Record]:
        return under_header(self.names, self._rows(itertools.islice(lines, self.line, None), name))

    def _rows(self, lines: Iterator[str], name: str) -> Iterator[tuple[str, list[str]]]:
        row_lines: list[str] = []
        size = 0

        def watched() -> Iterator[str]:
            nonlocal size
            for line in lines:
                row_lines.append(line)
                if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                    raise csv.Error(f"a row may hold at most {MAX_ROW_CHARACTERS:,} characters")
                yield line

        reader = csv.reader(watched(), delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            first = self.line + reader.line_num + 1
            row_lines.clear()
            size, failure = 0, None
            try:
                rows = [next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                failure = error
            if size <= MAX_ROW_CHARACTERS and self._is_unquoted(row_lines, bool(failure)):
                rows = [line.rstrip("\r\n").split(self.separator) for line in row_lines]
            elif failure:
                raise InputError(
                    f"{name}, line {first}: not valid CSV ({failure}). Check its quotes."
                )
            for number, cells in enumerate(rows, start=first):
                if "".join(cells[len(self.names) :]).strip():
                    raise InputError(
                        f"{name}, line {number}: more cells than the header has. Put quotes "
                        f"around a cell that holds {self.separator!r}."
                    )
                yield f"{name}, line {number}", cells

    def _is_unquoted(self, row_lines: list[str], failed: bool) -> bool:
        """Programs often write tabs with no quoting, so a text may well open with a quote."""
        if len(row_lines) == 1:
            return failed and self.separator in ("\t", _NO_SEPARATOR)
        tabs = {line.count("\t") for line in row_lines if line.strip()}
        return self.separator == "\t" and tabs == {len(self.names) - 1}


def cells_of(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))


def read_table(path: Path, required: Collection[str]) -> Iterator[Record]:
    """The rows of a small table that must have the `required` columns, named in snake case."""

    def used(names: Sequence[str]) -> Sequence[str]:
        return list(required) if set(required) <= set(map(_snake_case, names)) else ()

    text = read_text(path)
    found = Header.find(text, used)
    header = replace(found, names=list(map(_snake_case, found.names)))
    if not used(header.names):
        raise InputError(f"{path} has no header line with the columns {', '.join(required)}.")
    if twice := [name for name in required if header.names.count(name) > 1]:
        raise InputError(f"{path}, line {header.line}: two columns are named {twice[0]}.")
    return header.records(io.StringIO(text, newline=""), str(path))


def _snake_case(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.casefold())


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_text_cell(value: str | int) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    text = str(value)
    risky = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
