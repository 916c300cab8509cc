"""One record as a post: its id, text and context, and its label as typed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from keras_figlang.data.examples import Example
from keras_figlang.data.files.cells import as_list, encodable
from keras_figlang.data.files.delimited import from_text_cell
from keras_figlang.data.files.nested import value_at
from keras_figlang.data.files.records import (
    MAX_ROW_CHARACTERS,
    Record,
    is_blank,
    name_key,
    too_large,
)
from keras_figlang.data.reading.columns import SUBMISSION, Columns
from keras_figlang.errors import InputError

MAX_TURNS = 1000
_TAKEN_DOWN = ("[removed]", "[deleted]")


class Post(NamedTuple):
    where: str
    # Without a label, since only a target can read one.
    example: Example
    label: Any = None
    parent_id: str | None = None
    # Why the row cannot be used, if a value is of the wrong kind.
    fault: str | None = None
    has_own_id: bool = False
    split: str | None = None
    # The label's column, where there is a head for each of several.
    head: str | None = None


class _WrongKindError(Exception):
    pass


def to_post(record: Record, columns: Columns, position: int) -> Post:
    """A row without an id takes its `position`."""

    def cell(name: str | None) -> Any:
        return cell_of(record, name) if name else None

    identifier: str | int = position
    try:
        if not is_blank(cell(columns.id)):
            identifier = _id(cell(columns.id), columns.id)
        parent = _replied_to(cell(columns.parent))
        parent = None if is_blank(parent) else _id(parent, "parent")
        text = _text(cell(columns.text), f'"{columns.text}" must be a text')
        # Among comments, a submission has an empty body.
        if not text.strip() and "selftext" in set(map(name_key, record.cells)) - {
            name_key(columns.text or "")
        }:
            text = cell(SUBMISSION)
        turns = _turns(cell(columns.context), columns.context)
    except _WrongKindError as error:
        return Post(record.where, Example(identifier, ""), fault=str(error))
    if len(turns) > MAX_TURNS:
        raise InputError(f"{record.where}: a row may have at most {MAX_TURNS:,} context turns.")
    if len(text) + sum(map(len, turns)) > MAX_ROW_CHARACTERS:
        raise too_large(record.where)
    if columns.label_set:
        label: Any = {name: cell(name) for name in columns.label_set}
    else:
        label = None if is_blank(cell(columns.label)) else cell(columns.label)
    parent_id = None if parent is None else str(parent)
    return Post(
        record.where,
        Example(identifier, text, turns),
        label,
        parent_id,
        None,
        not is_blank(cell(columns.id)),
        None if is_blank(cell(columns.split)) else str(cell(columns.split)),
    )


def as_suggested(post: Post, mark: Any) -> Post:
    """If it has the mark of `figlang suggest`, which also made its text safe for a spreadsheet."""
    if is_blank(mark):
        return post
    text = from_text_cell(post.example.response)
    return post._replace(example=replace(post.example, response=text, is_suggested=True))


def with_kept(post: Post, record: Record, names: Sequence[str]) -> Post:
    """The cells become values that JSON can hold."""
    kept = {
        name: cell
        if isinstance(cell := cell_of(record, name), str | int | None)
        else to_jsonable_python(cell, inf_nan_mode="null", bytes_mode="base64", fallback=str)
        for name in names
    }
    return post._replace(example=replace(post.example, kept=kept))


def cell_of(record: Record, name: str) -> Any:
    if name in record.cells:
        return record.cells[name]
    if name != SUBMISSION:
        return value_at(record.cells, name)
    cells = {name_key(key): value for key, value in record.cells.items()}
    parts = (_text(cells.get(part), f'"{part}" must be a text') for part in name.split("+"))
    return "\n\n".join(part for part in parts if part.strip() not in ("", *_TAKEN_DOWN))


def _replied_to(parent: Any) -> Any:
    """Of a list of references, such as quotes and replies, the id in the one that is a reply."""
    references = as_list(parent) if parent is not None else None
    if references is None or not all(isinstance(each, dict) for each in references):
        return parent
    return next((each.get("id") for each in references if "repl" in str(each.get("type"))), None)


def _id(value: Any, name: str | None) -> str | int:
    if type(value) is int:
        return value
    # A column of whole numbers with gaps becomes floats in many tools.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return _text(value, f'"{name}" must be a text or a number').strip()


def _text(value: Any, otherwise: str) -> str:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple | dict):
        raise _WrongKindError(otherwise)
    return "" if is_blank(value) else str(value)


def _turns(value: Any, name: str | None) -> tuple[str, ...]:
    listed = as_list(value)
    # "[2019]" is a text.
    if isinstance(value, str) and any(not isinstance(turn, str | None) for turn in listed or ()):
        listed = None
    otherwise = f'"{name}" must be a text or a list of texts, oldest first'
    turns = (_text(turn, otherwise) for turn in ([value] if listed is None else listed))
    return tuple(filter(None, turns))
