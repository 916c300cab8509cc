"""The forms in which a program may hand over posts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile, Rows, Source
from keras_figlang.data.reading.columns import ColumnChoice
from keras_figlang.data.reading.conversations import open_posts, sound
from keras_figlang.errors import InputError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Conversation:
    """A response, and the turns before it, oldest first."""

    response: str
    context: Sequence[str] = ()
    label: Any = None
    id: str | int | None = None


@runtime_checkable
class DataFrame(Protocol):
    """A pandas DataFrame. pandas itself is not needed."""

    @property
    def index(self) -> Any: ...
    def itertuples(self) -> Any: ...


Row = str | Conversation | Mapping[str, Any]
Data = StrPath | DataFrame | Iterable[Row]


def source_of(data: Data, encoding: str | None = None) -> Source:
    if isinstance(data, str | os.PathLike):
        return DataFile(Path(data).expanduser(), encoding)
    return rows_of(data)


def rows_of(rows: DataFrame | Iterable[Row]) -> Rows:
    if isinstance(rows, DataFrame):
        frame: Any = rows
        if not frame.columns.is_unique:
            raise InputError("Two columns of the DataFrame have one name. Rename one.")
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InputError(f"Give a list of rows or a DataFrame, not {type(rows).__name__}.")
    return Rows([_cells(row) for row in rows])


def examples_of(rows: DataFrame | Iterable[Row]) -> list[Example]:
    with open_posts(rows_of(rows), ColumnChoice()) as posts:
        return [post.example for post in sound(posts.rows)]


def _cells(row: Any) -> dict[str, Any]:
    if isinstance(row, Conversation):
        row = vars(row)
    if isinstance(row, Mapping):
        return {str(name): _plain(value) for name, value in row.items()}
    if isinstance(row, list | tuple):
        raise InputError("A row must be a text, a dict, or a Conversation(response, context).")
    # A gap in a pandas column of texts may be NaN, None or NA.
    return {"text": None if type(row).__name__ == "NAType" else row}


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
