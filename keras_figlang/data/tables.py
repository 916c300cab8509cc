"""Tables of text, as programs and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from keras_figlang.data.text_files import read_text
from keras_figlang.errors import InputError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that is not blank, by column, after its place in the file.

    The header is the first line that names the `required` columns; it also shows the separator.
    """
    lines = io.StringIO(read_text(path), newline="")
    above, separator, columns = _header(path, lines, required)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        where = f"{path}, line {above + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{where}: not valid CSV ({error}). Check its quotes.") from error
        if cells is None:
            return
        if "".join(cells[len(columns) :]).strip():
            raise InputError(
                f"{where}: more cells than the header has. Put quotes around a cell that "
                f"holds {separator!r}."
            )
        if "".join(cells).strip():
            yield where, dict(itertools.zip_longest(columns, cells[: len(columns)], fillvalue=""))


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_text_cell(value: str | int) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _header(
    path: Path, lines: Iterator[str], required: Collection[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            columns = [re.sub(r"[\s-]+", "_", cell.strip().casefold()) for cell in cells]
            if not set(required) <= set(columns):
                continue
            if twice := [name for name in required if columns.count(name) > 1]:
                raise InputError(f"{path}, line {number}: two columns are named {twice[0]}.")
            return number, separator, columns
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}.")
