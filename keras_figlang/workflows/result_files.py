"""Predictions as JSON Lines, JSON, CSV, Parquet or a workbook."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from keras_figlang.data.files import compression
from keras_figlang.data.files.delimited import as_text_cell
from keras_figlang.data.targets import LABEL_SEPARATOR, LabelSet, Score, Target
from keras_figlang.errors import InputError
from keras_figlang.workflows.journal import Result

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


def columns(target: Target) -> list[str]:
    if isinstance(target, Score):
        return ["id", "score", "error"]
    answer = "labels" if isinstance(target, LabelSet) else "label"
    return ["id", answer, *(f"probability_{name}" for name in target.names), "error"]


def flat(result: Result, target: Target) -> list[Any]:
    """One value for each of the `columns`."""
    if isinstance(target, Score):
        return [result["id"], result["score"], result.get("error")]
    answer = result["labels" if isinstance(target, LabelSet) else "label"]
    probabilities = result["probabilities"] or dict.fromkeys(target.names)
    return [result["id"], answer, *probabilities.values(), result.get("error")]


def write_results(file: BinaryIO, results: Iterable[Result], target: Target, kind: str) -> None:
    """For Parquet, `results` is read twice."""
    if kind == "parquet":
        _write_parquet(file, results, target)
    elif kind == "xlsx":
        _write_workbook(file, results, target)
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
        for row in _table(results, target):
            line.seek(line.truncate(0))
            writer.writerow(as_text_cell(v) if isinstance(v, str) else v for v in row)
            file.write(line.getvalue().encode())


def _table(results: Iterable[Result], target: Target) -> Iterator[list[Any]]:
    """The header and the rows, with a label set in one cell."""
    yield columns(target)
    for result in results:
        yield [
            LABEL_SEPARATOR.join(map(str, value)) or "none" if isinstance(value, list) else value
            for value in flat(result, target)
        ]


def _write_workbook(file: BinaryIO, results: Iterable[Result], target: Target) -> None:
    import openpyxl  # Slow to import.

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    def cell(value: Any) -> Any:
        if not (isinstance(value, str) or (type(value) is int and abs(value) >= _EXACT_NUMBERS)):
            return value
        text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        if len(text) > _MAX_CELL_CHARACTERS:
            raise InputError("An id is longer than a sheet's cell can be. Write a .csv file.")
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        # openpyxl would store "=1+1" as a formula, and "#N/A" as an error.
        made.data_type, made.number_format = "s", "@"
        return made

    for row in _table(results, target):
        sheet.append(list(map(cell, row)))
    book.save(file)


def _write_parquet(file: BinaryIO, results: Iterable[Result], target: Target) -> None:
    import pyarrow  # Slow to import.
    from pyarrow import parquet

    def whole(value: Any) -> bool:
        return type(value) is int and -(2**63) <= value < 2**63

    # A column has one type, so ids or labels of mixed types become texts.
    text, answer = pyarrow.string(), pyarrow.float64()
    types = [pyarrow.int64() if all(whole(result["id"]) for result in results) else text]
    if not isinstance(target, Score):
        kinds = set(map(type, target.values))
        answer = pyarrow.array(target.values).type if len(kinds) == 1 else text
        types.append(pyarrow.list_(answer) if isinstance(target, LabelSet) else answer)
    types += [*[pyarrow.float64()] * target.outputs, text]
    schema = pyarrow.schema(zip(columns(target), types, strict=True))

    def typed(value: Any, kind: pyarrow.DataType) -> Any:
        if isinstance(value, list):
            return [typed(item, answer) for item in value]
        return str(value) if value is not None and kind == text else value

    rows = (flat(result, target) for result in results)
    with parquet.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(rows, _GROUP_ROWS)):
            arrays = [
                [typed(value, kind) for value in values] if kind != pyarrow.float64() else values
                for kind, values in zip(types, zip(*group, strict=True), strict=True)
            ]
            writer.write_table(pyarrow.table(arrays, schema=schema))
