"""Records from an Excel workbook."""

import itertools
import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils.escape import unescape

from keras_figlang.data.files.records import (
    TITLE_LINES,
    Table,
    UsedNames,
    find_header,
    under_header,
)
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

# A workbook's texts are held in memory, and a small file can unpack to a great deal.
MAX_UNPACKED_BYTES = 500_000_000


def workbook_table(file: BinaryIO, name: str, used: UsedNames) -> Table:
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
        tables = [_sheet_table(sheet, formulas[sheet.title], name, used) for sheet in sheets]
        first, *others = [table for table in tables if used(table.header or ())] or tables[:1]
    if others:
        log.warning("%s has several sheets of posts. Only the first is read.", name)
    return first


def _sheet_table(sheet: Any, formulas: Any, name: str, used: UsedNames) -> Table:
    last_row, number = sheet.max_row, 0

    def rows() -> Iterator[tuple[str, list[Any]]]:
        nonlocal number
        # Some programs state a wrong size, which would cut rows off.
        for each in (sheet, formulas):
            each.reset_dimensions()
        with _reading(name):
            pairs = zip(sheet.rows, formulas.values, strict=True)
            for number, (cells, typed) in enumerate(pairs, start=1):
                yield f"{name}, row {number}", list(map(_value, cells, typed))

    rest = rows()
    start = list(itertools.islice(rest, TITLE_LINES)) or [(name, [])]
    lines = [["" if cell is None else str(cell).strip() for cell in cells] for _, cells in start]
    if (header := find_header(lines, used)) is None:
        header = lines.index(max(lines, key=lambda cells: sum(map(bool, cells))))
    records = under_header(lines[header], itertools.chain(start[header + 1 :], rest))
    return Table(name, records, lines[header], lambda: number / last_row if last_row else None)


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
