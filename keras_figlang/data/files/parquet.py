"""Records from a Parquet file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import pyarrow
from pyarrow import parquet

from keras_figlang.data.files.records import ClassName, Record, Table, UsedNames, is_blank
from keras_figlang.errors import InputError

_BATCH_ROWS = 256


def parquet_table(file: BinaryIO, name: str, used: UsedNames) -> Table:
    with _reading(name):
        # With a buffer, a large row group is read in parts.
        source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    header, number = source.schema_arrow.names, 0
    also_wanted: list[str] = []

    def records() -> Iterator[Record]:
        nonlocal number
        wanted = list(dict.fromkeys([*used(header), *also_wanted]))
        classes = {name: names for name in wanted if (names := _class_names(source, name))}
        with _reading(name):
            for batch in source.iter_batches(_BATCH_ROWS, use_threads=False):
                for index, cells in enumerate(batch.select(wanted).to_pylist()):
                    number += 1
                    for column, names in classes.items():
                        cells[column] = _named(cells[column], names)
                    is_filled = not all(map(is_blank, cells.values()))
                    if is_filled or len(header) == 1 or _has_content(batch, index):
                        yield Record(f"{name}, row {number}", cells)

    rows = max(source.metadata.num_rows, 1)
    return Table(name, records(), header, lambda: number / rows, also_wanted=also_wanted)


def _class_names(source: parquet.ParquetFile, column: str) -> list[ClassName]:
    """Hugging Face's datasets store a class as a number, and the names beside the table."""
    names: list[ClassName] = []
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        feature = json.loads(source.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        feature = feature[column][0] if isinstance(feature[column], list) else feature[column]
        names = list(map(ClassName, feature.get("feature", feature)["names"]))
    for code, name in enumerate(names):
        name.code = code
    return names


def _named(code: Any, names: list[ClassName]) -> Any:
    """-1 stands for no label."""
    if isinstance(code, list):
        return [_named(each, names) for each in code]
    if type(code) is not int or code >= len(names):
        return code
    return names[code] if code >= 0 else None


def _has_content(batch: pyarrow.RecordBatch, row: int) -> bool:
    return any(column[row].is_valid and str(column[row]).strip() for column in batch.columns)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet file, or is damaged ({error}).") from error
