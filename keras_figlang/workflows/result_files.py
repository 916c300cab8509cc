"""Results as JSON Lines, JSON, CSV, Parquet or a workbook."""

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from keras_figlang.data.files import compression
from keras_figlang.data.files.delimited import as_text_cell
from keras_figlang.data.files.sources import Source
from keras_figlang.data.targets import LABEL_SEPARATOR
from keras_figlang.errors import InputError
from keras_figlang.runs.run import Run
from keras_figlang.workflows.journal import Result
from keras_figlang.workflows.outputs import check_output_file, is_stream, open_output

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx")
BINARY_FORMATS = ("parquet", "xlsx")
_BY_SUFFIX = {f".{kind}": kind for kind in FORMATS} | {
    "": "jsonl",
    ".ndjson": "jsonl",
    ".pq": "parquet",
}
_GROUP_ROWS = 20_000
# Excel's limits. The header takes a row.
MAX_SHEET_ROWS = 2**20 - 1
_MAX_CELL_CHARACTERS = 32_767
_EXACT_NUMBERS = 10**15
# A workbook writes these as _x0001_. An underscore that looks like such a code is one of them.
_ESCAPED = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Column(NamedTuple):
    name: str
    # The keys that lead to its value in a result.
    path: tuple[str, ...]
    # Values of the types that it may hold. Without them, the rows show its type.
    samples: Sequence[Any] = ()
    is_label_set: bool = False

    def value(self, result: Any) -> Any:
        for key in self.path:
            result = None if result is None else result.get(key)
        return result

    @property
    def kind(self) -> type:
        return _common_type(self.samples)


def format_of(output: Path | None, stated: str | None = None) -> str:
    suffix = output.suffix.casefold() if output else ""
    is_binary = suffix in (*compression.SUFFIXES, ".xls")
    if is_binary or not (stated or suffix in _BY_SUFFIX):
        other = "" if is_binary else ", or pass --output-format"
        raise InputError(f"Cannot write {output}. End its name in .{', .'.join(FORMATS)}{other}.")
    return stated or _BY_SUFFIX[suffix]


def check_size(kind: str, rows: int) -> None:
    if kind == "xlsx" and rows > MAX_SHEET_ROWS:
        raise InputError(
            f"A sheet holds at most {MAX_SHEET_ROWS:,} results. Write a .csv or .parquet file; to "
            "keep the work so far, rename the .progress file to match."
        )


def write_table(
    file: BinaryIO, results: Iterable[Result], columns: Sequence[Column], kind: str
) -> None:
    """For Parquet, `results` is read more than once."""
    if kind == "parquet":
        _write_parquet(file, results, columns)
    elif kind == "xlsx":
        _write_workbook(file, results, columns)
    elif kind == "json":
        file.write(b"[")
        for number, result in enumerate(results):
            file.write((b",\n" if number else b"\n") + json.dumps(result).encode())
        file.write(b"\n]\n")
    elif kind == "jsonl":
        file.writelines(json.dumps(result).encode() + b"\n" for result in results)
    else:
        line = io.StringIO()
        writer = csv.writer(line, delimiter="\t" if kind == "tsv" else ",")
        for row in _table(results, columns):
            line.seek(line.truncate(0))
            writer.writerow(as_text_cell(v) if isinstance(v, str) else v for v in row)
            file.write(line.getvalue().encode(errors="ignore"))


def check_review_file(output: Path | None, source: Source | None, run: Run) -> None:
    """Refuse, before any work, what `write_for_review` should not write."""
    format_of(output)
    check_output_file(output, inputs=[source], run=run)
    _require_new(output)


def _require_new(output: Path | None) -> None:
    if output and output.exists() and not is_stream(output):
        raise InputError(f"{output} exists, and may hold someone's labels. Name a new file.")


def write_for_review(output: Path, rows: Sequence[Result], columns: Sequence[Column]) -> None:
    """A new file that a person will work in."""
    _require_new(output)
    kind = format_of(output)
    with open_output(output) as file:
        # A spreadsheet would otherwise garble accents and emoji.
        file.write(codecs.BOM_UTF8 * (kind in ("csv", "tsv")))
        write_table(file, rows, columns, kind)


def _table(results: Iterable[Result], columns: Sequence[Column]) -> Iterator[list[Any]]:
    """The header and the rows, with any list in one cell."""
    yield [column.name for column in columns]
    known = {column.path[0] for column in columns}
    for result in results:
        if not known.issuperset(result):
            raise InputError(
                f"The field {min(result.keys() - known)!r} first comes after the header was "
                "written. "
                "Write to a file with --output, or name each column to --keep."
            )
        yield [_cell(column.value(result), column) for column in columns]


def _cell(value: Any, column: Column) -> Any:
    if not isinstance(value, list | dict):
        return value
    if column.is_label_set:
        return LABEL_SEPARATOR.join(map(str, value)) or "none"
    return json.dumps(value, ensure_ascii=False)


def _write_workbook(file: BinaryIO, results: Iterable[Result], columns: Sequence[Column]) -> None:
    import openpyxl  # Slow to import.

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    def cell(value: Any) -> Any:
        if not (isinstance(value, str) or (type(value) is int and abs(value) >= _EXACT_NUMBERS)):
            return value
        text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        if len(text) > _MAX_CELL_CHARACTERS:
            raise InputError("A value is longer than a sheet's cell can be. Write a .csv file.")
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        # openpyxl would store "=1+1" as a formula, and "#N/A" as an error.
        made.data_type, made.number_format = "s", "@"
        return made

    for row in _table(results, columns):
        sheet.append(list(map(cell, row)))
    book.save(file)


def _write_parquet(file: BinaryIO, results: Iterable[Result], columns: Sequence[Column]) -> None:
    import pyarrow  # Slow to import.
    from pyarrow import parquet

    kinds = [
        column.kind if column.samples else _common_type(map(column.value, results))
        for column in columns
    ]
    types = {
        bool: pyarrow.bool_(),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        str: pyarrow.string(),
    }
    schema = pyarrow.schema(
        (column.name, pyarrow.list_(types[kind]) if column.is_label_set else types[kind])
        for column, kind in zip(columns, kinds, strict=True)
    )
    rows = iter(results)
    with parquet.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(rows, _GROUP_ROWS)):
            writer.write_table(
                pyarrow.table(
                    [typed_values(group, *pair) for pair in zip(columns, kinds, strict=True)],
                    schema=schema,
                )
            )


def typed_values(results: Iterable[Result], column: Column, kind: type) -> list[Any]:
    values = map(column.value, results)
    if column.is_label_set:
        return [None if value is None else list(map(kind, value)) for value in values]
    return [None if value is None else kind(_cell(value, column)) for value in values]


def _common_type(values: Iterable[Any]) -> type:
    """A typed column has one, so values of mixed types become texts."""
    found: set[type] = set()
    largest = 0
    for value in values:
        found.add(type(value))
        largest = max(largest, abs(value)) if type(value) is int else largest
    found.discard(type(None))
    if found == {int, float} and largest <= 2**53:
        return float
    is_plain = found in ({bool}, {float}) or (found == {int} and largest < 2**63)
    return found.pop() if is_plain else str
