"""Several labelled files as one."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from keras_figlang.data.files.records import is_blank
from keras_figlang.data.files.sources import Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import read_label_cells
from keras_figlang.data.reading.posts import Post
from keras_figlang.data.spelling import label_key, truth
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)


def read_several(
    source: Source, more_sources: Sequence[Source], choice: ColumnChoice
) -> tuple[list[Post], Columns, bool]:
    """The posts of all, the first one's columns, and whether any has a split column.

    A further file may name its columns as the first does, or in the usual ways.
    """
    first, columns = read_label_cells(source, choice)
    files = [(first, columns)]
    remembered = columns.model_copy(update=choice.remembered.ignored | choice.given.ignored)
    # Context that came by parent ids is in a column of its own in a file of suggested rows.
    remembered = (
        remembered.with_roles(context=None) if "parent" in remembered.in_use else remembered
    )
    for other in more_sources:
        posts, its = _further(other, choice.given.kept, remembered)
        if not its.label_set and _spell_labels_apart(first, posts):
            raise InputError(f"{other.name} has other labels than {source.name}. Spell them alike.")
        if len(its.label_set) != len(columns.label_set):
            raise InputError(f"{other.name} must have the same label columns as {source.name}.")
        cells = [list(post.label.values()) if its.label_set else [post.label] for post in posts]
        if all(is_blank(cell) for row in cells for cell in row):
            log.warning("%s has no labels yet.", other.name)
        if its.label_set:
            by_name = (dict(zip(columns.label_set, row, strict=True)) for row in cells)
            posts = [post._replace(label=row) for post, row in zip(posts, by_name, strict=True)]
        files.append((posts, its))
    is_split = any(its.split for _, its in files)
    joined = [
        post._replace(split="train") if is_split and not its.split else post
        for posts, its in files
        for post in posts
    ]
    return joined, columns, is_split


def _further(
    source: Source, kept: tuple[str, ...], remembered: Columns
) -> tuple[list[Post], Columns]:
    """It need not have the columns to keep."""
    if kept:
        with suppress(InputError):
            return read_label_cells(source, ColumnChoice(Columns(kept=kept), remembered))
    return read_label_cells(source, ColumnChoice(remembered=remembered))


def _spell_labels_apart(*files: list[Post]) -> bool:
    """Whether two files have two classes each, and would have four together."""
    first, second = ({label_key(p.label) for p in posts if p.label is not None} for posts in files)
    both = first | second
    return len(first) == len(second) == 2 and len(both) == 4 and None in map(truth, both)
