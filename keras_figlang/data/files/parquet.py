"""Records from a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow
from pyarrow import parquet

from keras_figlang.data.files.records import Record, Table, UsedNames, is_blank
from keras_figlang.errors import InputError

_BATCH_ROWS = 256


def parquet_table(file: BinaryIO, name: str, used: UsedNames) -> Table:
    with _reading(name):
        # With a buffer, a large row group is read in parts.
        source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    header, number = source.schema_arrow.names, 0

    def records() -> Iterator[Record]:
        nonlocal number
        wanted = list(used(header))
        with _reading(name):
            for batch in source.iter_batches(_BATCH_ROWS, use_threads=False):
                for index, cells in enumerate(batch.select(wanted).to_pylist()):
                    number += 1
                    if not all(map(is_blank, cells.values())) or _has_content(batch, index):
                        yield Record(f"{name}, row {number}", cells)

    return Table(name, records(), header, lambda: number / max(source.metadata.num_rows, 1))


def _has_content(batch: pyarrow.RecordBatch, row: int) -> bool:
    return any(column[row].is_valid and str(column[row]).strip() for column in batch.columns)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet file, or is damaged ({error}).") from error
