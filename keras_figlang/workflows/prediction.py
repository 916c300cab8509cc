"""Predicting any number of rows in flat memory."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.reading.conversations import Posts
from keras_figlang.data.reading.posts import Post
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.progress import progress_bar, without_bars
from keras_figlang.workflows.journal import Result, open_journal
from keras_figlang.workflows.outputs import open_output
from keras_figlang.workflows.result_files import check_size, write_table
from keras_figlang.workflows.result_layout import Layout

log = logging.getLogger(__name__)

_CHUNK_ROWS = 512
_CHUNK_CHARACTERS = 2_000_000


def layout_of(heads: Heads, posts: Posts) -> Layout:
    return Layout(heads.targets, posts.columns.kept, posts.columns.id)


def stream(
    heads: Heads, posts: Posts, flush: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """Rows that trickle in are answered as they come. `flush` is called before more are read."""
    layout = layout_of(heads, posts)
    for chunk in _watched_chunks(heads, posts, posts.is_paused):
        yield from predict_posts(heads, chunk, layout)
        flush()


def write_resumably(heads: Heads, model: str, posts: Posts, output: Path, kind: str) -> None:
    """`output` appears once it is whole. `model` is any text that differs between predictors."""
    layout = layout_of(heads, posts)
    with open_journal(output) as journal:
        count = resumed = total = 0
        kept = dict.fromkeys(layout.kept)
        # Chunks must end at the same rows each time, whenever a pipe pauses.
        watched = _watched_chunks(heads, posts, is_paused=lambda: False)
        for count, chunk in enumerate(watched, start=1):
            check_size(kind, total := total + len(chunk))
            rows = [(p.example.id, p.example.response, p.example.context, p.fault) for p in chunk]
            cells = [post.example.kept or {} for post in chunk] if kept else []
            kept |= dict.fromkeys(name for row in cells for name in row)
            digest = hashlib.sha256(json.dumps([model, rows, cells]).encode()).hexdigest()
            if journal.has(count - 1, digest):
                resumed += len(chunk)
            else:
                journal.put(count - 1, digest, predict_posts(heads, chunk, layout))
        journal.end_at(count)
        if resumed:
            log.info("Resumed: %s rows were predicted before.", f"{resumed:,}")
        with open_output(output) as file:
            write_table(file, journal, replace(layout, kept=tuple(kept)).columns, kind)


def predict_posts(heads: Heads, posts: Sequence[Post], layout: Layout) -> list[Result]:
    """They have been `checked`."""
    with without_bars():
        return results_of(heads, posts, heads.predict(usable(posts)), layout)


def usable(posts: Sequence[Post]) -> list[Example]:
    return [post.example for post in posts if not post.fault]


def results_of(
    heads: Heads, posts: Sequence[Post], outputs: np.ndarray, layout: Layout
) -> list[Result]:
    """`outputs` are those of the `usable` posts."""
    scored = iter(heads.describe(outputs))
    return [
        {"id": post.example.id}
        | layout.renamed(post.example.kept)
        | (heads.unscored(post.fault) if post.fault else next(scored))
        for post in posts
    ]


def checked(heads: Heads, post: Post) -> Post:
    error = None if post.fault else heads.error(post.example.response)
    return post._replace(fault=error) if error else post


def _watched_chunks(
    heads: Heads, posts: Posts, is_paused: Callable[[], bool]
) -> Iterator[list[Post]]:
    """With a progress bar, whose total is estimated from how much of the file has been read."""
    rows, unscored, first = 0, 0, None
    with progress_bar("Predicting", total=None, delay=2) as bar:
        for chunk in chunks((checked(heads, post) for post in posts.rows), is_paused):
            yield chunk
            rows += len(chunk)
            marked = [post for post in chunk if post.fault]
            unscored, first = unscored + len(marked), first or next(iter(marked), None)
            if share := posts.share_read():
                bar.total = max(rows, round(rows / share))
            bar.update(len(chunk))
        bar.total = rows
    if first:
        message = "%d of %d rows could not be scored. The first: %s, %s."
        log.warning(message, unscored, rows, first.where, first.fault)


def chunks(
    posts: Iterable[Post], is_paused: Callable[[], bool] = lambda: False
) -> Iterator[list[Post]]:
    chunk: list[Post] = []
    size = 0
    for post in posts:
        chunk.append(post)
        size += len(post.example.response) + sum(map(len, post.example.context))
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS or is_paused():
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
