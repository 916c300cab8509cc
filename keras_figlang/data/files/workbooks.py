"""Records from an Excel workbook."""

import itertools
import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from keras_figlang.data.files.records import (
    TITLE_LINES,
    Table,
    UsedNames,
    find_header,
    is_blank,
    positions,
    under_header,
)
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

# A workbook's texts are held in memory, and a small file can unpack to a great deal.
MAX_UNPACKED_BYTES = 500_000_000
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_Row = tuple[str, list[Any]]


def workbook_table(
    file: BinaryIO, name: str, used: UsedNames, no_header: bool, headerless_width: int
) -> Table:
    """The first visible sheet that has a text column."""
    with _reading(name):
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} unpacks to more than {MAX_UNPACKED_BYTES / 1e6:.0f} MB. Save it as CSV."
            )
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(file, read_only=True, data_only=computed)
                for computed in (True, False)
            )
        sheets = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
        tables = [
            _sheet_table(sheet, formulas[sheet.title], name, used, no_header, headerless_width)
            for sheet in sheets
        ]
        first, *others = [table for table in tables if used(table.header or ())] or tables[:1]
    if others:
        log.warning("%s has several sheets of posts. Only the first is read.", name)
    return first


def _sheet_table(
    sheet: Any, formulas: Any, name: str, used: UsedNames, no_header: bool, headerless_width: int
) -> Table:
    last_row, number = sheet.max_row, 0

    def rows() -> Iterator[_Row]:
        nonlocal number
        # Some programs state a wrong size, which would cut rows off.
        for each in (sheet, formulas):
            each.reset_dimensions()
        with _reading(name):
            pairs = zip(sheet.rows, formulas.values, strict=True)
            values = (list(map(_value, cells, typed)) for cells, typed in pairs)
            for number, cells in enumerate(_filled_down(values, _merged(sheet)), start=1):
                yield f"{name}, row {number}", cells

    rest = rows()
    start = list(itertools.islice(rest, TITLE_LINES)) or [(name, [])]
    lines = [["" if cell is None else str(cell).strip() for cell in cells] for _, cells in start]
    header = None if no_header else find_header(lines, used)
    width = max((n for cells in lines for n, cell in enumerate(cells, 1) if cell), default=0)
    if by_position := header is None and (no_header or width == headerless_width > 1):
        names, below = positions(width), start
    else:
        if header is None:
            header = lines.index(max(lines, key=lambda cells: sum(map(bool, cells))))
        names, below = lines[header], start[header + 1 :]
    records = under_header(names, _up_to_the_last(itertools.chain(below, rest), len(names)))
    return Table(
        name,
        records,
        names,
        lambda: number / last_row if last_row else None,
        by_position=by_position,
    )


def _up_to_the_last(rows: Iterable[_Row], width: int) -> Iterator[_Row]:
    """Without the empty rows at either end. Those between have their cells, if there is one."""
    gap: list[str] | None = None
    for where, cells in rows:
        if not all(map(is_blank, cells)):
            yield from ((place, [None]) for place in gap or ())
            yield where, cells
            gap = []
        elif gap is not None and width == 1:
            gap.append(where)


def _merged(sheet: Any) -> dict[int, dict[int, int]]:
    """The last row of each merged range, by its first row and then its column from 0."""
    ranges: dict[int, dict[int, int]] = {}
    # openpyxl tells of merged cells only if it holds the whole sheet in memory.
    with sheet._get_source() as xml:
        block = b""
        while more := xml.read(2**20):
            block = block[-100:] + more
            for found in _MERGED.findall(block) if b"mergeCell " in block else ():
                column, first, _, last = range_boundaries(found.decode())
                ranges.setdefault(first, {})[column - 1] = last
    return ranges


def _filled_down(
    rows: Iterable[list[Any]], merged: dict[int, dict[int, int]]
) -> Iterator[list[Any]]:
    """A merged cell's value holds for each row that it spans, and that has anything else."""
    spanning: dict[int, tuple[Any, int]] = {}
    for number, cells in enumerate(rows, start=1):
        spanning = {column: span for column, span in spanning.items() if span[1] >= number}
        if spanning and not all(map(is_blank, cells)):
            cells += [None] * (max(spanning) + 1 - len(cells))
            for column, (value, _) in spanning.items():
                cells[column] = value
        for column, last in merged.get(number, {}).items():
            spanning[column] = (cells[column] if column < len(cells) else None, last)
        yield cells


def _value(cell: Any, typed: Any) -> Any:
    # A text such as "=)" that a program wrote is stored as a formula, with no result.
    value = typed if cell.value is None and isinstance(typed, str) else cell.value
    if isinstance(value, str):
        return unescape(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{name} is not an xlsx workbook, or is damaged. Save it again, as xlsx or CSV."
        ) from error
