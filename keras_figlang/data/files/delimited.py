"""Tables of text, as programs and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from keras_figlang.data.files.records import (
    MAX_ROW_CHARACTERS,
    TITLE_LINES,
    Record,
    UsedNames,
    find_header,
    positions,
    under_header,
)
from keras_figlang.data.files.text import newline_of, read_text
from keras_figlang.errors import InputError

_SEPARATORS = ",;\t|"
# For a table of one column, whose texts may hold any of the others without quotes.
_NO_SEPARATOR = "\x1f"
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*" *')
# The csv module ends a row at any carriage return. No decoded text holds this stand-in.
_INNER_RETURN = re.compile(r"\r(?!\r*\n?\Z)")
_STAND_IN = "\ud800"
# Of the first rows of a file without a header, this share must be equally wide.
_EVEN_SHARE = 0.8

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))


@dataclass(frozen=True)
class Header:
    # Its last line, counted from 1. It is 0 for a file that has no header.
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
            others += [row for row in rows if any(row.names) and not used(row.names)]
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
    def absent(cls, start: str) -> Self:
        """Positions for names, with the first separator that splits the first rows evenly."""
        for separator in "\t;|,":
            widths = [len(row.names) for row in cls._each_row(start, separator) if any(row.names)]
            for width, count in Counter(widths).most_common(1):
                if width > 1 and count >= _EVEN_SHARE * len(widths):
                    return cls(0, separator, positions(width))
        return cls(0, _NO_SEPARATOR, positions(1))

    @classmethod
    def _each_row(cls, start: str, separator: str) -> list[Self]:
        """The first rows, each as if it were the header."""
        lines = map(_hide_returns, io.StringIO(start, newline=newline_of(start)))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in itertools.islice(reader, TITLE_LINES)]

        def fits(number: int) -> bool:
            widths = [len(row) for _, row in rows[number:] if row][:4]
            return len(widths) > 1 and len(set(widths)) == 1

        return [
            cls(line, separator, [_show_returns(cell).strip() for cell in row], fits(number))
            for number, (line, row) in enumerate(rows)
        ]

    def records(self, lines: Iterable[str], start: str, name: str) -> Iterator[Record]:
        below = itertools.islice(lines, self.line, None)
        quoting = csv.QUOTE_NONE if self._never_quotes(start) else csv.QUOTE_MINIMAL
        return under_header(self.names, self._rows(below, quoting, name))

    def _never_quotes(self, start: str) -> bool:
        """Whether each line is a whole row, and one has a quote as no quoting would leave it."""
        if self.separator != "\t" or '"' not in start:
            return False
        lines = [line for line in re.split(r"\r?\n", start) if line.strip()]
        # The last line of `start` may be cut.
        if any(line.count("\t") != len(self.names) - 1 for line in lines[self.line : -1]):
            return False
        cells = [cell for line in lines[self.line :] for cell in line.split("\t") if '"' in cell]
        quoted = [cell for cell in cells if _QUOTED_CELL.fullmatch(cell)]
        if not start.endswith("\n") and cells and cells[-1].count('"') == 1:
            cells.pop()
        return len(quoted) < len(cells) and not any('""' in cell[1:-1] for cell in quoted)

    def _rows(
        self, lines: Iterator[str], quoting: Any, name: str
    ) -> Iterator[tuple[str, list[str]]]:
        row_lines: list[str] = []
        size, model = 0, "the header" if self.line else "the usual row"

        def watched() -> Iterator[str]:
            nonlocal size
            for line in lines:
                row_lines.append(line)
                if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                    raise csv.Error(f"a row may hold at most {MAX_ROW_CHARACTERS:,} characters")
                yield _hide_returns(line)

        reader = csv.reader(
            watched(), delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=True
        )
        while True:
            first = self.line + reader.line_num + 1
            row_lines.clear()
            size, failure = 0, None
            try:
                rows = [list(map(_show_returns, next(reader)))]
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
            # A line of spaces, or the end of a Markdown block, is not a row with an empty cell.
            if len(row_lines) == 1 and row_lines[0].strip() in ("", "```"):
                continue
            for number, cells in enumerate(rows, start=first):
                if "".join(cells[len(self.names) :]).strip():
                    raise InputError(
                        f"{name}, line {number}: more cells than {model} has. Put quotes "
                        f"around a cell that holds {self.separator!r}."
                    )
                yield f"{name}, line {number}", cells

    def _is_unquoted(self, row_lines: list[str], failed: bool) -> bool:
        """Programs often write tabs with no quoting, so a text may well open with a quote."""
        if len(row_lines) == 1:
            return failed and self.separator in ("\t", _NO_SEPARATOR)
        tabs = {line.count("\t") for line in row_lines if line.strip()}
        return self.separator == "\t" and tabs == {len(self.names) - 1}


def _hide_returns(line: str) -> str:
    return _INNER_RETURN.sub(_STAND_IN, line) if "\r" in line else line


def _show_returns(cell: str) -> str:
    return cell.replace(_STAND_IN, "\r")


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
    return header.records(io.StringIO(text, newline=newline_of(text)), text, str(path))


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
    return f"'{text}" if risky and not _NEGATIVE_NUMBER.fullmatch(text) else text


def from_text_cell(cell: str) -> str:
    """The reverse of `as_text_cell`."""
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell
