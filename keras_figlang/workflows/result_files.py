"""Predictions as JSON Lines, CSV or Parquet."""

import csv
import io
import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from keras_figlang.data.files.delimited import as_text_cell
from keras_figlang.data.targets import LABEL_SEPARATOR, LabelSet, Score, Target
from keras_figlang.errors import InputError
from keras_figlang.workflows.journal import Result

FORMATS = ("jsonl", "csv", "tsv", "parquet")
_GROUP_ROWS = 20_000


def format_of(output: Path | None) -> str:
    suffix = output.suffix.casefold().lstrip(".") if output else ""
    if suffix in ("xlsx", "xls", "gz", "zip", "zst", "bz2", "xz"):
        raise InputError(f"Cannot write {output}. Name a .csv file, or a .jsonl or .parquet one.")
    return {"pq": "parquet"}.get(suffix, suffix if suffix in FORMATS else "jsonl")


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
    elif kind == "jsonl":
        file.writelines(json.dumps(result).encode() + b"\n" for result in results)
    else:
        rows = itertools.chain([columns(target)], (flat(result, target) for result in results))
        line = io.StringIO()
        writer = csv.writer(line, delimiter="\t" if kind == "tsv" else ",")
        for row in rows:
            line.seek(line.truncate(0))
            writer.writerow(map(_cell, row))
            file.write(line.getvalue().encode())


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = LABEL_SEPARATOR.join(map(str, value)) or "none"
    return as_text_cell(value) if isinstance(value, str) else value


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
