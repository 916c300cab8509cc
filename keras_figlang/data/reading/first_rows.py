"""Settling the columns by the first rows, whose values show what names alone cannot."""

import itertools
import logging
import re
from collections.abc import Sequence

from keras_figlang.data.files.nested import paths_in
from keras_figlang.data.files.records import Record, Table, is_blank, name_key
from keras_figlang.data.reading.columns import (
    ID_KEYS,
    NO_COLUMN,
    TEXT_OR_ID_KEYS,
    ColumnChoice,
    Columns,
)
from keras_figlang.data.reading.posts import cell_of
from keras_figlang.data.reading.reply_chains import bare_id

log = logging.getLogger(__name__)

# A stream of JSON records must show its columns within this many rows.
_HEAD_ROWS = 512
_JSON_SHAPES = ' Each row must be one record, as with pandas\' to_json(orient="records").'


def first_rows(table: Table, choice: ColumnChoice) -> list[Record]:
    """The first rows. A pipe that pauses is not waited for, once it has shown its columns."""
    head: list[Record] = []
    for record in itertools.islice(table.records, _HEAD_ROWS):
        head.append(record)
        if table.is_paused() and not choice.lacks(["text"], names := column_names(table, head)):
            found = choice.match(table.header or _one_spelling(names), table.name)
            may_be_ids = name_key(found.context or "") in TEXT_OR_ID_KEYS
            awaits_parents = "parent" in choice.remembered.in_use and not table.header
            if _filled(head, found.context) if may_be_ids else not awaits_parents:
                break
    return head


def settle_columns(
    choice: ColumnChoice, head: Sequence[Record], table: Table, roles: Sequence[str]
) -> tuple[ColumnChoice, Columns]:
    """The choice, checked against the first rows, whose values also show which ids are which."""
    names, asked_for = column_names(table, head), choice.given.parent
    if asked_for not in (None, NO_COLUMN, *names) and not table.header and len(head) == _HEAD_ROWS:
        # The first reply may be yet to come.
        names = [*names, str(asked_for)]
    if role := choice.lacks(roles, names):
        hint = _JSON_SHAPES * all(
            isinstance(cell, dict) or n == "id" or n.isdecimal()
            for n, cell in head[0].cells.items()
        )
        raise choice.no_column(role, _paths(head), table.name, hint)
    if "label" not in roles:
        choice = choice.without("label").without("split")
    spelt_once = table.header or _one_spelling(names)
    found = choice.match(spelt_once, table.name)
    for role, name in choice.given.in_use.items():
        is_path = isinstance(name, str) and "." in name and getattr(found, role) not in names
        if is_path and role != "parent" and not _filled(head, name):
            raise choice.no_column(role, _paths(head), table.name)
    if name_key(found.context or "") in TEXT_OR_ID_KEYS and not choice.given.context:
        filled = _filled(head, found.context)
        is_parent = name_key(found.context or "") == "parent"
        like_an_id = r"\S*\d\S*" if is_parent and not found.id else r"\S+"
        if (filled or not is_parent) and all(re.fullmatch(like_an_id, value) for value in filled):
            choice = choice.giving(context=NO_COLUMN, parent=choice.given.parent or found.context)
            found = choice.match(spelt_once, table.name)
    if found.parent and not found.id:
        if asked_for:
            raise choice.no_column("id", names, table.name)
        log.warning("%s has parent ids but no id column. Name one with --id-column.", table.name)
        choice = choice.without("parent")
    elif found.parent and not choice.given.id and choice.remembered.id != found.id:
        choice = choice.giving(id=_id_of_parents(head, found, spelt_once))
    return choice, choice.match(spelt_once, table.name)


def _id_of_parents(head: Sequence[Record], found: Columns, names: Sequence[str]) -> str | None:
    """Of several id columns, the one that most parent ids point into."""
    others = [name for name in names if name_key(name) in ID_KEYS and name != found.id]
    parents = [bare_id(row.cells.get(found.parent or "")) for row in head] if others else []

    def replies(name: str | None) -> int:
        ids = [bare_id(row.cells.get(name or "")) for row in head]
        distinct = set(ids) - {"", "None"}
        # The id of a whole thread is a parent's id too, but many rows have it.
        if name != found.id and len(distinct) < len(_filled(head, name)):
            return 0
        pairs = zip(parents, ids, strict=True)
        return sum(parent in distinct and parent != own for parent, own in pairs)

    return max([found.id, *others], key=replies) if others else found.id


def column_names(table: Table, head: Sequence[Record]) -> Sequence[str]:
    return table.header or list(dict.fromkeys(name for row in head for name in row.cells))


def _paths(head: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(path for row in head[:_HEAD_ROWS] for path in paths_in(row.cells)))


def _filled(head: Sequence[Record], name: str | None) -> list[str]:
    values = (cell_of(row, name or "") for row in head)
    return [str(value).strip() for value in values if not is_blank(value)]


def _one_spelling(names: Sequence[str]) -> list[str]:
    return list({name_key(name): name for name in reversed(names)}.values())[::-1]
