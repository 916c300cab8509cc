"""Predicting any number of rows in flat memory."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from keras_figlang.data.reading.conversations import Posts
from keras_figlang.data.reading.posts import Post
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.progress import progress_bar, without_bars
from keras_figlang.workflows.journal import Result, open_journal
from keras_figlang.workflows.outputs import open_output
from keras_figlang.workflows.result_files import check_size, write_results

log = logging.getLogger(__name__)

_CHUNK_ROWS = 512
_CHUNK_CHARACTERS = 2_000_000


def stream(
    predictor: Predictor, posts: Posts, flush: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """Rows that trickle in are answered as they come. `flush` is called before more are read."""
    for chunk in _watched_chunks(predictor, posts, posts.is_paused):
        yield from _results(predictor, chunk)
        flush()


def write_resumably(
    predictor: Predictor, model: str, posts: Posts, output: Path, kind: str
) -> None:
    """`output` appears once it is whole. `model` is any text that differs between predictors."""
    with open_journal(output) as journal:
        count = kept = total = 0
        # Chunks must end at the same rows each time, whenever a pipe pauses.
        chunks = _watched_chunks(predictor, posts, is_paused=lambda: False)
        for count, chunk in enumerate(chunks, start=1):
            check_size(kind, total := total + len(chunk))
            rows = [(p.example.id, p.example.response, p.example.context, p.fault) for p in chunk]
            digest = hashlib.sha256(json.dumps([model, rows]).encode()).hexdigest()
            if journal.has(count - 1, digest):
                kept += len(chunk)
            else:
                journal.put(count - 1, digest, _results(predictor, chunk))
        journal.end_at(count)
        if kept:
            log.info("Resumed: %s rows were predicted before.", f"{kept:,}")
        with open_output(output) as file:
            write_results(file, journal, predictor.target, kind)


def _results(predictor: Predictor, posts: Sequence[Post]) -> list[Result]:
    errors = [post.fault for post in posts]
    usable = [post.example for post, error in zip(posts, errors, strict=True) if not error]
    with without_bars():
        outputs = predictor.predict(usable)
    scored = map(predictor.target.describe, outputs, predictor.decide(outputs))
    ones = np.ones(predictor.target.outputs)
    unscored = dict.fromkeys(predictor.target.describe(ones, ones))
    return [
        {"id": post.example.id} | (unscored | {"error": error} if error else next(scored))
        for post, error in zip(posts, errors, strict=True)
    ]


def _checked(predictor: Predictor, post: Post) -> Post:
    error = None if post.fault else predictor.error(post.example.response)
    return post._replace(fault=error) if error else post


def _watched_chunks(
    predictor: Predictor, posts: Posts, is_paused: Callable[[], bool]
) -> Iterator[list[Post]]:
    """With a progress bar, whose total is estimated from how much of the file has been read."""
    rows, unscored, first = 0, 0, None
    with progress_bar("Predicting", total=None, delay=2) as bar:
        for chunk in _chunks((_checked(predictor, post) for post in posts.rows), is_paused):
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


def _chunks(posts: Iterable[Post], is_paused: Callable[[], bool]) -> Iterator[list[Post]]:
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
