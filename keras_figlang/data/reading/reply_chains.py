"""Rebuilding each post's context from the ids of parents, which may come anywhere in a file."""

import logging
import pickle
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from keras_figlang.data.examples import Example
from keras_figlang.data.reading.posts import Post
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

MAX_ANCESTORS = 32
# Reddit puts a kind before an id ("t1_"), and tools put ".0" after a number.
_ID = re.compile(r"(?P<kind>t\d_)?(?P<bare>.*?)(?:(?<=\d)[.,]0)?", re.DOTALL)
# One row for each id and kind, so that a look-up costs the same however many rows have that id.
_INDEX = """
CREATE INDEX by_id ON posts (id, kind);
CREATE TABLE ids AS SELECT id, kind, min(rowid) AS first, min(text) != max(text) AS differ
    FROM posts WHERE id IS NOT NULL GROUP BY id, kind;
CREATE INDEX ids_by_id ON ids (id);
"""
_FIND = """
SELECT ids.kind, differ, first, parent, text FROM ids JOIN posts ON posts.rowid = first
WHERE ids.id = ? ORDER BY first
"""


class ReplyChains:
    def __init__(self, name: str) -> None:
        self._name = name
        self.share_read: float | None = None

    def with_context(self, posts: Iterable[Post]) -> Iterator[Post]:
        """The posts, in order. They wait in a temporary database, so memory stays flat."""
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE posts (id, kind, parent, text, rest)")
            insert = "INSERT INTO posts VALUES (?, ?, ?, ?, ?)"
            total = database.executemany(insert, map(_stored, posts)).rowcount
            database.executescript(_INDEX)
            orphans = 0
            for number, parent, text, rest in database.execute(
                "SELECT rowid, parent, text, rest FROM posts ORDER BY rowid"
            ):
                where, identifier, is_suggested, kept, label, fault, split = pickle.loads(rest)
                ancestors = _ancestors(database, number, parent, where)
                orphans += parent is not None and not ancestors
                self.share_read = number / total
                context = tuple(filter(None, reversed(ancestors)))
                example = Example(identifier, text, context, is_suggested=is_suggested, kept=kept)
                yield Post(where, example, label, None, fault, split=split)
        if orphans:
            log.warning("%d rows reply to a post that is not in %s.", orphans, self._name)


def bare_id(identifier: object) -> str:
    return _split(str(identifier).strip())[0]


def _stored(post: Post) -> tuple[str | bytes | None, ...]:
    row = post.example
    rest = pickle.dumps(
        (post.where, row.id, row.is_suggested, row.kept, post.label, post.fault, post.split)
    )
    bare, kind = _split(str(post.example.id)) if post.has_own_id else (None, None)
    parent, parents_kind = _split(post.parent_id or "")
    # A Reddit comment can have a submission's id, but only a comment replies to another post.
    if kind is None and parents_kind in ("t1_", "t3_") and parent != bare:
        kind = "t1_"
    return bare, kind, post.parent_id, post.example.response, rest


def _split(identifier: str) -> tuple[str, str | None]:
    return _ID.fullmatch(identifier).group("bare", "kind")  # type: ignore[union-attr, return-value]


def _ancestors(database: sqlite3.Connection, row: int, parent: str | None, where: str) -> list[str]:
    """Their texts, newest first. A chain that loops ends where it would repeat."""
    texts: list[str] = []
    seen = {row}
    while parent is not None and len(texts) < MAX_ANCESTORS:
        bare, kind = _split(parent)
        found = database.execute(_FIND, (bare,)).fetchall()
        if kind:
            found = [each for each in found if each[0] == kind] or [e for e in found if not e[0]]
        if any(differ or text != found[0][-1] for _, differ, _, _, text in found):
            raise InputError(
                f"{where}: different posts have the id {parent!r}, so its thread is unknown. "
                "A spreadsheet may have rounded long ids."
            )
        if not found or found[0][2] in seen:
            break
        row, parent, text = found[0][2:]
        seen.add(row)
        texts.append(text)
    return texts
