"""Conversations from any source of records."""

import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.files.records import Record, Table, is_blank, name_key
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import NO_COLUMN, ColumnChoice, Columns
from keras_figlang.data.reading.labels import without_missing_marks
from keras_figlang.data.reading.posts import Post, to_post
from keras_figlang.data.reading.reply_chains import ReplyChains
from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

# A stream of JSON records must show its columns within this many rows.
_HEAD_ROWS = 512
_JSON_SHAPES = ' Each row must be one record, as with pandas\' to_json(orient="records").'


@dataclass(frozen=True)
class Posts:
    rows: Iterator[Post]
    columns: Columns
    share_read: Callable[[], float | None]


@contextmanager
def open_posts(source: Source, choice: ColumnChoice, *, labelled: bool = False) -> Iterator[Posts]:
    """The source's posts, as a stream. If `labelled`, they are all read first."""
    with source.open(choice.used) as table:
        if table.header:
            choice.require(["text", *["label"] * labelled], table.header, table.name)
        head = list(itertools.islice(table.records, None if labelled else _HEAD_ROWS))
        if not head:
            raise InputError(f"{table.name} has no rows.")
        names = table.header or list(dict.fromkeys(name for row in head for name in row.cells))
        choice = _settled(choice, head, names, table, labelled)
        columns = choice.match(table.header or _one_spelling(names), table.name)
        _warn_of_lost_context(choice, columns, table.name)
        posts = _posts(itertools.chain(head, table.records), choice, columns, table.name)
        if not columns.parent:
            yield Posts(posts, columns, table.share_read)
            return
        chains = ReplyChains(table.name)
        yield Posts(chains.with_context(posts), columns, lambda: chains.share_read)


def read_posts(source: Source, choice: ColumnChoice) -> tuple[list[Post], Columns]:
    """Every post of a source that has labels. A faulty row is refused."""
    with open_posts(source, choice, labelled=True) as posts:
        rows = list(sound(posts.rows))
    return without_missing_marks(rows), posts.columns


def sound(posts: Iterable[Post]) -> Iterator[Post]:
    for post in posts:
        if post.fault:
            raise InputError(f"{post.where}: {post.fault}.")
        yield post


def with_labels(posts: Iterable[Post], target: Target) -> list[Example]:
    return [
        post.example
        if post.label is None
        else replace(post.example, label=target.parse(post.label, where=post.where))
        for post in posts
    ]


def read_conversations(path: Path, target: Target) -> list[Example]:
    """A task's own file, in which every row has a label."""
    posts, _ = read_posts(DataFile(path), ColumnChoice())
    if unlabelled := next((post for post in posts if post.label is None), None):
        raise InputError(f'{unlabelled.where}: no "label".')
    return with_labels(posts, target)


def _posts(
    records: Iterable[Record], choice: ColumnChoice, found: Columns, source: str
) -> Iterator[Post]:
    """Each JSON record has names of its own. Only its text may go by another than was `found`."""
    pinned = choice.giving(**found.model_copy(update={"text": None}).by_role)

    @functools.lru_cache(256)
    def columns_for(names: tuple[str, ...]) -> Columns:
        columns = pinned.match(names, source)
        # The post at the head of a Reddit thread has a title in place of a body.
        if found.parent and not columns.text and "title" in names:
            return columns.model_copy(update={"text": "title"})
        return columns

    for position, record in enumerate(records, start=1):
        yield to_post(record, columns_for(tuple(record.cells)), position)


def _settled(
    choice: ColumnChoice, head: Sequence[Record], names: Sequence[str], table: Table, labelled: bool
) -> ColumnChoice:
    """The choice, checked against the first rows, which also show what a "parent" column holds."""
    hint = "" if table.header or choice.used(names) else _JSON_SHAPES
    choice.require(["text", *["label"] * labelled], names, table.name, hint)
    asked_for_parents = "parent" in choice.given.in_use
    if not labelled:
        choice = choice.without("label").without("split")
    found = choice.match(table.header or _one_spelling(names), table.name)
    if found.context and name_key(found.context) == "parent" and not choice.given.context:
        values = [row.cells.get(found.context) for row in head]
        filled = [str(value).strip() for value in values if not is_blank(value)]
        like_an_id = r"\S+" if found.id else r"\S*\d\S*"
        if filled and all(re.fullmatch(like_an_id, value) for value in filled):
            choice = choice.giving(context=NO_COLUMN, parent=found.context)
            found = found.model_copy(update={"parent": found.context})
    if found.parent and not found.id:
        if asked_for_parents:
            choice.require(["id"], names, table.name)
        log.warning("%s has parent ids but no id column. Name one with --id-column.", table.name)
        return choice.without("parent")
    return choice


def _one_spelling(names: Sequence[str]) -> list[str]:
    return list({name_key(name): name for name in reversed(names)}.values())[::-1]


def _warn_of_lost_context(choice: ColumnChoice, found: Columns, name: str) -> None:
    remembered = choice.remembered.in_use
    trained_on = remembered.get("context") or remembered.get("parent")
    if trained_on and not (found.context or found.parent):
        log.warning("%s has no column %r, so its posts are read without context.", name, trained_on)
