"""Conversations from any source of records."""

import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.files.nested import paths_in
from keras_figlang.data.files.records import Record, Table, is_blank, name_key
from keras_figlang.data.files.sources import DataFile, Rows, Source
from keras_figlang.data.reading.columns import (
    ID_KEYS,
    NO_COLUMN,
    TEXT_OR_ID_KEYS,
    ColumnChoice,
    Columns,
)
from keras_figlang.data.reading.label_cells import as_labels, refuse_verdicts
from keras_figlang.data.reading.posts import Post, cell_of, to_post
from keras_figlang.data.reading.reply_chains import ReplyChains, bare_id
from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

# A stream of JSON records must show its columns within this many rows.
_HEAD_ROWS = 512
_JSON_SHAPES = ' Each row must be one record, as with pandas\' to_json(orient="records").'
_NO_HEADER = " If the first line is a row, pass --no-header, and name columns by position from 1."


@dataclass(frozen=True)
class Posts:
    rows: Iterator[Post]
    columns: Columns
    share_read: Callable[[], float | None]
    # Whether the next row of a pipe has yet to come.
    is_paused: Callable[[], bool] = lambda: False


@contextmanager
def open_posts(source: Source, choice: ColumnChoice, *, labelled: bool = False) -> Iterator[Posts]:
    """The source's posts, as a stream. If `labelled`, they are all read first."""
    roles = ["text", *["label"] * labelled]
    with _open(source, choice) as table:
        width = len(table.header or ()) if table.by_position else 0
        if choice.remembered.headerless_width and not width:
            choice = _without_positions(choice)
        if table.header and (role := choice.lacks(roles, table.header)):
            hint = _NO_HEADER * (role == "text" and not width)
            raise choice.no_column(role, table.header, table.name, hint)
        is_held = labelled or isinstance(source, Rows)
        head = list(table.records) if is_held else _head(table, choice)
        if not head:
            raise InputError(f"{table.name} has no rows.")
        choice, columns = _settled(choice, head, table, roles)
        if labelled:
            refuse_verdicts(head, columns)
        _warn_of_lost_context(choice, columns, table.name)
        posts = _posts(itertools.chain(head, table.records), choice, columns, table.name)
        values = (*choice.remembered.unlabelled_values, *choice.given.unlabelled_values)
        columns = columns.model_copy(
            update={"unlabelled_values": tuple(dict.fromkeys(values)), "headerless_width": width}
        )
        if not columns.parent:
            yield _unchained(posts, len(head), columns, table)
            return
        chains = ReplyChains(table.name)
        yield Posts(chains.with_context(posts), columns, lambda: chains.share_read)


def read_posts(source: Source, choice: ColumnChoice) -> tuple[list[Post], Columns]:
    """Every post of a source that has labels. A faulty row is refused."""
    with open_posts(source, choice, labelled=True) as posts:
        rows = list(sound(posts.rows))
    return as_labels(rows, posts.columns), posts.columns


def sound(posts: Iterable[Post]) -> Iterator[Post]:
    for post in posts:
        if post.fault:
            raise InputError(f"{post.where}: {post.fault}.")
        yield post


def read_conversations(path: Path, target: Target) -> list[Example]:
    """A task's own file, in which every row has a label."""
    posts, _ = read_posts(DataFile(path), ColumnChoice())
    if unlabelled := next((post for post in posts if post.label is None), None):
        raise InputError(f'{unlabelled.where}: no "label".')
    return [
        replace(post.example, label=target.parse(post.label, where=post.where)) for post in posts
    ]


def _open(source: Source, choice: ColumnChoice) -> AbstractContextManager[Table]:
    """A run that learnt from a file without a header takes files of that shape alike."""
    width = choice.remembered.headerless_width
    if width and isinstance(source, DataFile) and not source.no_header:
        return source.open(_without_positions(choice).used, width)
    return source.open(choice.used)


def _without_positions(choice: ColumnChoice) -> ColumnChoice:
    kept = choice.remembered.with_roles(**dict.fromkeys(choice.remembered.in_use))
    return ColumnChoice(choice.given, kept)


def _head(table: Table, choice: ColumnChoice) -> list[Record]:
    """The first rows. A pipe that pauses is not waited for, once it has shown its columns."""
    head: list[Record] = []
    for record in itertools.islice(table.records, _HEAD_ROWS):
        head.append(record)
        if table.is_paused() and not choice.lacks(["text"], names := _names(table, head)):
            found = choice.match(table.header or _one_spelling(names), table.name)
            may_be_ids = name_key(found.context or "") in TEXT_OR_ID_KEYS
            awaits_parents = "parent" in choice.remembered.in_use and not table.header
            if _filled(head, found.context) if may_be_ids else not awaits_parents:
                break
    return head


def _unchained(posts: Iterator[Post], held: int, columns: Columns, table: Table) -> Posts:
    """The first `held` posts have come already, whatever the pipe is doing."""
    taken = 0

    def counted() -> Iterator[Post]:
        nonlocal taken
        for post in posts:
            taken += 1
            yield post

    return Posts(counted(), columns, table.share_read, lambda: taken >= held and table.is_paused())


def _posts(
    records: Iterable[Record], choice: ColumnChoice, found: Columns, source: str
) -> Iterator[Post]:
    """Each JSON record has names of its own. Only its text may go by another than was `found`."""
    pinned = choice.giving(**found.with_roles(text=None).by_role)

    @functools.lru_cache(256)
    def columns_for(names: tuple[str, ...]) -> Columns:
        columns = pinned.match(names, source)
        if found.label_set and not columns.label_set:
            columns = columns.with_roles(label=found.label_set)
        # The post at the head of a Reddit thread has a title in place of a body.
        if found.parent and not columns.text and "title" in names:
            return columns.with_roles(text="title")
        return columns

    for position, record in enumerate(records, start=1):
        columns = columns_for(tuple(record.cells))
        post = to_post(record, columns, position)
        if post.parent_id and post.has_own_id and not found.parent:
            raise InputError(
                f"{post.where} is a reply, but the first rows had no {columns.parent!r}, so they "
                f"were not kept as context. Pass --parent-column {columns.parent}, or "
                "--parent-column none."
            )
        yield post


def _settled(
    choice: ColumnChoice, head: Sequence[Record], table: Table, roles: Sequence[str]
) -> tuple[ColumnChoice, Columns]:
    """The choice, checked against the first rows, whose values also show which ids are which."""
    names, asked_for = _names(table, head), choice.given.parent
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
        filled, like_an_id = _filled(head, found.context), r"\S+" if found.id else r"\S*\d\S*"
        if filled and all(re.fullmatch(like_an_id, value) for value in filled):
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


def _names(table: Table, head: Sequence[Record]) -> Sequence[str]:
    return table.header or list(dict.fromkeys(name for row in head for name in row.cells))


def _paths(head: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(path for row in head[:_HEAD_ROWS] for path in paths_in(row.cells)))


def _filled(head: Sequence[Record], name: str | None) -> list[str]:
    values = (cell_of(row, name or "") for row in head)
    return [str(value).strip() for value in values if not is_blank(value)]


def _one_spelling(names: Sequence[str]) -> list[str]:
    return list({name_key(name): name for name in reversed(names)}.values())[::-1]


def _warn_of_lost_context(choice: ColumnChoice, found: Columns, name: str) -> None:
    remembered = choice.remembered.in_use
    trained_on = remembered.get("context") or remembered.get("parent")
    if trained_on and not (found.context or found.parent):
        log.warning("%s has no column %r, so its posts are read without context.", name, trained_on)
