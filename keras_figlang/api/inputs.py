"""The forms in which a program may hand over posts."""

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile, Rows, Source
from keras_figlang.data.reading.columns import ROLES, ColumnChoice, Columns, one_or_several
from keras_figlang.data.reading.conversations import open_posts, sound
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.errors import InputError

StrPath = str | os.PathLike[str]
_FILE_KEYWORDS = {"encoding": "encoding", "input_format": "format", "no_header": "no_header"}
_COLUMN_KEYWORDS = {f"{role}_column": role for role in ROLES} | {
    "unlabelled_value": "unlabelled_values"
}


@dataclass(frozen=True)
class Conversation:
    """One post in its thread.

    Args:
        response: The post itself.
        context: The turns before it, oldest first.
        label: For training and evaluation.
        id: Comes back in its prediction. By default, its position from 1.

    Example:
        >>> post = Conversation("Oh great", context=["It is raining"], label="SARCASM")
    """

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


@dataclass(frozen=True)
class Reading:
    """The keywords that say how to read data, which are named as the command's flags are."""

    file: dict[str, Any]
    columns: Columns
    labels: LabelOptions

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple["Reading", dict[str, Any]]:
        """Also returns the keywords that are about something else."""
        rest = dict(keywords)

        def take(names: Mapping[str, str]) -> dict[str, Any]:
            taken = {field: rest.pop(keyword, None) for keyword, field in names.items()}
            return {field: value for field, value in taken.items() if value is not None}

        file, columns = take(_FILE_KEYWORDS), take(_COLUMN_KEYWORDS)
        labels = take({field.name: field.name for field in fields(LabelOptions)})
        return cls(file, _columns(columns), LabelOptions(**labels)), rest

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Reading":
        """For a trained run, whose labels are settled. Any other keyword is refused."""
        known = [*_COLUMN_KEYWORDS, *_FILE_KEYWORDS]
        if unknown := keywords.keys() - set(known):
            raise TypeError(f"Unknown argument {min(unknown)!r}. Choose from {', '.join(known)}.")
        return cls.split(keywords)[0]

    def keeping(self, keep: str | Iterable[str] | None) -> Columns:
        names = [keep] if isinstance(keep, str | int) else keep or ()
        return self.columns.model_copy(update={"kept": tuple(map(str, names))})

    def sources(self, *data: Data | None) -> list[Source | None]:
        found = [None if each is None else _source(each, **self.file) for each in data]
        if self.file and not any(isinstance(each, DataFile) for each in found):
            raise InputError("--encoding, --input-format and --no-header go with a file.")
        return found


def _columns(given: dict[str, Any]) -> Columns:
    """A DataFrame's columns may be named by numbers, and a file's by their positions."""
    names: dict[str, Any] = {}
    for field, value in given.items():
        is_several = isinstance(value, Iterable) and not isinstance(value, str)
        texts = [str(each) for each in (value if is_several else [value])]
        if field in ("label", "unlabelled_values"):
            names[field] = one_or_several(texts) if field == "label" else tuple(texts)
        elif is_several:
            raise InputError(f"{field}_column takes one name.")
        else:
            names[field] = texts[0]
    return Columns().with_roles(**names)


def optional_path(typed: StrPath | None) -> Path | None:
    return None if typed is None else Path(typed).expanduser()


def _source(data: Data, **options: Any) -> Source:
    """A file named "-" is standard input."""
    if isinstance(data, str | os.PathLike):
        return DataFile(None if data == "-" else optional_path(data), **options)
    return rows_of(data)


def rows_of(rows: DataFrame | Iterable[Row]) -> Rows:
    if isinstance(rows, DataFrame):
        frame: Any = rows
        if not frame.columns.is_unique:
            raise InputError("Two columns of the DataFrame have one name. Rename one.")
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if isinstance(rows, np.ndarray) and rows.ndim != 1:
        if rows.ndim != 2 or rows.shape[1] != 1:
            raise InputError(
                f"An array of shape {rows.shape} is not one column of texts. Give that column, "
                "or a DataFrame."
            )
        rows = rows.reshape(-1).tolist()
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
    if isinstance(row, Sized) and not isinstance(row, str | bytes):
        raise InputError("A row must be a text, a dict, or a Conversation(response, context).")
    # A gap in a pandas column of texts may be NaN, None or NA.
    return {"text": None if type(row).__name__ == "NAType" else row}


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
