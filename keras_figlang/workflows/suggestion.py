"""Rows of a pool to label next, as a file that training takes back."""

import logging
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.data.copies import repeats, row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import Source
from keras_figlang.data.reading.columns import SUBMISSION, SUGGESTED, Columns
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.errors import InputError
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import Run
from keras_figlang.strategies.active_learning import margins, uncertain_and_varied
from keras_figlang.workflows.result_files import Column, check_review_file, write_for_review
from keras_figlang.workflows.run_data import column_choice
from keras_figlang.workflows.trained_rows import seen_rows

log = logging.getLogger(__name__)

SAMPLE_ROWS = 20_000
MAX_COUNT = 4000


def suggest(
    run: Run,
    predictor: Predictor,
    pool: Source,
    columns: Columns,
    *,
    count: int,
    seed: int,
    output: Path | None,
) -> list[dict[str, Any]]:
    """The rows, with an empty cell for each label column. `output` must be new."""
    if not 1 <= count <= MAX_COUNT or seed < 0:
        raise InputError(f"count must be from 1 to {MAX_COUNT:,}, and seed 0 or more.")
    check_review_file(output, pool, run)
    with open_posts(pool, column_choice(run, columns)) as posts:
        sample = _sample((post.example for post in posts.rows if not post.fault), seed)
    readable = [row for row in sample if not predictor.error(row.response)]
    rows = _distinct(_unseen(run, readable))
    if not rows:
        raise InputError(f"{pool.name} has no readable row that is new to {run.name}.")
    log.info("Choosing among %s new, distinct rows.", f"{len(rows):,}")
    if len(rows) < count:
        log.warning("%s has only %d such rows.", pool.name, len(rows))
    doubts = margins(predictor, predictor.predict(rows))
    chosen = [
        rows[n] for n in uncertain_and_varied([row.response for row in rows], doubts, count, seed)
    ]
    records = _records(run, chosen)
    if output:
        write_for_review(output, records, [Column(name, (name,)) for name in records[0]])
    return records


def _sample(rows: Iterable[Example], seed: int) -> list[Example]:
    """By reservoir sampling, so that a pool of any size takes the same memory."""
    draw, sample = random.Random(seed), []
    for number, row in enumerate(rows):
        if number < SAMPLE_ROWS:
            sample.append(row)
        elif (place := draw.randint(0, number)) < SAMPLE_ROWS:
            sample[place] = row
    return sample


def _unseen(run: Run, rows: list[Example]) -> list[Example]:
    known = [row_hashes([]), *(seen_rows(run) or ())]
    return [
        row
        for row, is_known in zip(rows, repeats(rows, np.vstack(known)), strict=True)
        if not is_known
    ]


def _distinct(rows: list[Example]) -> list[Example]:
    return [
        rows[number] for number in sorted(np.unique(row_hashes(rows), axis=0, return_index=True)[1])
    ]


def _records(run: Run, rows: list[Example]) -> list[dict[str, Any]]:
    """Under the names that the run's own file has."""
    columns = run.whole.settings.columns or Columns()
    names = columns.in_use if not columns.headerless_width else {}
    text = names.get("text", "text") if names.get("text") != SUBMISSION else "text"
    labels = columns.label_set or tuple(run.whole.settings.heads) or (names.get("label", "label"),)
    has_context = any(row.context for row in rows)
    return [
        {names.get("id", "id"): row.id}
        | ({names.get("context", "context"): list(row.context)} if has_context else {})
        | {text: row.response}
        | dict.fromkeys(labels)
        | {SUGGESTED: "yes"}
        for row in rows
    ]
