"""Conversations from any source of records."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.files.records import Record, Table, name_key
from keras_figlang.data.files.sources import DataFile, Rows, Source
from keras_figlang.data.reading.columns import (
    ALL_COLUMNS,
    SUGGESTED,
    ColumnChoice,
    Columns,
)
from keras_figlang.data.reading.first_rows import column_names, first_rows, settle_columns
from keras_figlang.data.reading.label_cells import as_labels, refuse_unused_values, refuse_verdicts
from keras_figlang.data.reading.posts import Post, as_suggested, to_post, with_kept
from keras_figlang.data.reading.reply_chains import ReplyChains
from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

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
        if table.header:
            wanted = [*choice.kept(table.header, table.name), *_marks(table.header)]
            roots = {*wanted, *(name.partition(".")[0] for name in wanted)}
            table.also_wanted.extend(name for name in table.header if name in roots)
        is_held = labelled or isinstance(source, Rows)
        head = list(table.records) if is_held else first_rows(table, choice)
        if not head:
            raise InputError(f"{table.name} has no rows.")
        choice, columns = settle_columns(choice, head, table, roles)
        if labelled:
            refuse_verdicts(head, columns)
        _warn_of_lost_context(choice, columns, table.name)
        kept = choice.kept(column_names(table, head), table.name)
        posts = _posts(itertools.chain(head, table.records), choice, columns, kept, table)
        values = (*choice.remembered.unlabelled_values, *choice.given.unlabelled_values)
        columns = columns.model_copy(
            update={
                "unlabelled_values": tuple(dict.fromkeys(values)),
                "headerless_width": width,
                "kept": tuple(kept),
            }
        )
        if not columns.parent:
            yield _unchained(posts, len(head), columns, table)
            return
        chains = ReplyChains(table.name)
        yield Posts(chains.with_context(posts), columns, lambda: chains.share_read)


def read_posts(source: Source, choice: ColumnChoice) -> tuple[list[Post], Columns]:
    """Every post of a source that has labels. A faulty row is refused."""
    posts, columns = read_label_cells(source, choice)
    return as_labels(posts, columns), columns


def read_label_cells(source: Source, choice: ColumnChoice) -> tuple[list[Post], Columns]:
    """As `read_posts`, but each label is still its cell, or its cells by column."""
    with open_posts(source, choice, labelled=True) as posts:
        rows = list(sound(posts.rows))
    # A run's later files need not have every value that it remembers.
    if not choice.remembered.by_role:
        refuse_unused_values(rows, posts.columns, source.name)
    return rows, posts.columns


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
    records: Iterable[Record],
    choice: ColumnChoice,
    found: Columns,
    kept: Sequence[str],
    table: Table,
) -> Iterator[Post]:
    """Each JSON record has names of its own. Only its text may go by another than was `found`."""
    pinned = choice.giving(**found.with_roles(text=None).by_role)

    @functools.lru_cache(256)
    def columns_for(names: tuple[str, ...]) -> Columns:
        columns = pinned.match(names, table.name)
        if found.label_set and not columns.label_set:
            columns = columns.with_roles(label=found.label_set)
        # The post at the head of a Reddit thread has a title in place of a body.
        if found.parent and not columns.text and "title" in names:
            return columns.with_roles(text="title")
        return columns

    marks_in = functools.lru_cache(256)(_marks)
    keeps_every_field = not table.header and ALL_COLUMNS in map(str.casefold, choice.given.kept)
    for position, record in enumerate(records, start=1):
        columns = columns_for(names := tuple(record.cells))
        post = to_post(record, columns, position)
        if marks := marks_in(names):
            post = as_suggested(post, record.cells[marks[0]])
        if kept:
            post = with_kept(post, record, [*kept, *names] if keeps_every_field else kept)
        if post.parent_id and post.has_own_id and not found.parent:
            raise InputError(
                f"{post.where} is a reply, but the first rows had no {columns.parent!r}, so they "
                f"were not kept as context. Pass --parent-column {columns.parent}, or "
                "--parent-column none."
            )
        yield post


def _marks(names: Sequence[str]) -> list[str]:
    return [name for name in names if name_key(name) == name_key(SUGGESTED)]


def _warn_of_lost_context(choice: ColumnChoice, found: Columns, name: str) -> None:
    remembered = choice.remembered.in_use
    trained_on = remembered.get("context") or remembered.get("parent")
    if trained_on and not (found.context or found.parent):
        log.warning("%s has no column %r, so its posts are read without context.", name, trained_on)
