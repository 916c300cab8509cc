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
    # Counted from 1.
    line: int
    separator: str
    names: list[str]

    @classmethod
    def find(cls, start: str, used: UsedNames) -> Self:
        """In the `start` of a file. The header also shows the separator."""
        lines = list(itertools.islice(io.StringIO(start, newline=""), TITLE_LINES)) or [""]
        headers = [
            cls(number, separator, [name.strip() for name in cells_of(line, separator)])
            for number, line in enumerate(lines, start=1)
            for separator in _SEPARATORS
        ]
        found = find_header([each.names for each in headers], used)
        # Failing that, the first line of the commonest shape, for a message to list its names.
        shapes = Counter((each.separator, len(each.names)) for each in headers if each.names[1:])
        likeliest = max(headers, key=lambda each: shapes[each.separator, len(each.names)])
        header = likeliest if found is None else headers[found]
        return header if len(header.names) > 1 else cls(header.line, _NO_SEPARATOR, header.names)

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
            where = f"{name}, line {self.line + reader.line_num + 1}"
            row_lines.clear()
            size = 0
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                # Programs often write tabs with no quoting, so a text may well open with a quote.
                if len(row_lines) > 1 or self.separator not in ("\t", _NO_SEPARATOR):
                    raise InputError(
                        f"{where}: not valid CSV ({error}). Check its quotes."
                    ) from error
                cells = row_lines[0].rstrip("\r\n").split(self.separator)
            if "".join(cells[len(self.names) :]).strip():
                raise InputError(
                    f"{where}: more cells than the header has. Put quotes around a cell that "
                    f"holds {self.separator!r}."
                )
            yield where, cells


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
