"""Which rows have a label at all, and label sets that have a column for each label."""

import logging
import shlex
from collections.abc import Sequence

from keras_figlang.data.files.records import Record, is_blank
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.reading.posts import Post
from keras_figlang.data.spelling import label_key, number, truth
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

_MISSING = {"na", "n a", "#n a", "nan", "null", "<na>", "\\n"}
_VERDICTS = {"accept", "reject", "ignore"}


def as_labels(posts: list[Post], columns: Columns) -> list[Post]:
    """With None for each label that means that its row has none."""
    marks = _marks(columns, columns.label)
    if columns.label_set:
        return [post._replace(label=_ticked(post, marks | _MISSING)) for post in posts]
    posts = _without(posts, marks)
    return _without(posts, _missing_marks(posts))


def _marks(columns: Columns, name: str | None) -> set[str]:
    """Of several columns, `COLUMN=VALUE` is for one alone."""
    return {label_key(value.removeprefix(f"{name}=")) for value in columns.unlabelled_values}


def are_ticks(posts: Sequence[Post], columns: Columns) -> bool:
    """Whether the several label columns hold nothing but 0 and 1, and so are one label set."""
    marks = set(map(label_key, columns.unlabelled_values)) | _MISSING
    cells = (
        cell for post in posts if post.example.response.strip() for cell in post.label.values()
    )
    return all(is_blank(c) or truth(c) is not None or label_key(c) in marks for c in cells)


def in_column(posts: Sequence[Post], name: str) -> list[Post]:
    """With one of their several label cells."""
    return [
        post._replace(label=None if is_blank(cell := post.label[name]) else cell, head=name)
        for post in posts
    ]


def unlabelled_flag(label: object, head: str | None = None) -> str:
    """Without the head's column, the value would be dropped from the other heads too."""
    value = str(label).strip()
    return f"--unlabelled-value={shlex.quote(f'{head}={value}' if head else value)}"


def refuse_unused_values(posts: Sequence[Post], columns: Columns, source: str) -> None:
    for value in columns.unlabelled_values:
        rows = (p.label if columns.label_set else {columns.label: p.label} for p in posts)
        cells = ((name, cell) for row in rows for name, cell in row.items() if cell is not None)
        if not any(
            label_key(value.removeprefix(f"{name}=")) == label_key(cell) for name, cell in cells
        ):
            raise InputError(f"No label in {source} is {value!r}. Check --unlabelled-value.")


def refuse_verdicts(records: Sequence[Record], columns: Columns) -> None:
    """Some tools export the label that they proposed, and beside it the annotator's answer."""
    answers = [(record, record.cells.get("answer")) for record in records]
    given = {str(answer) for _, answer in answers if not is_blank(answer)}
    if "answer" not in columns.in_use.values() and given <= _VERDICTS and given - {"accept"}:
        record, answer = next(pair for pair in answers if pair[1] in ("reject", "ignore"))
        skipping = f" {unlabelled_flag('ignore')}" * ("ignore" in given)
        raise InputError(
            f"{record.where}: the answer is {answer!r}, so the row's label is not gold. Keep only "
            "the rows whose answer is 'accept'. Or, if every row asks about the same label, pass "
            f"--label-column answer{skipping}."
        )


def _without(posts: list[Post], marks: set[str]) -> list[Post]:
    if not marks:
        return posts
    return [post._replace(label=None) if label_key(post.label) in marks else post for post in posts]


def _missing_marks(posts: list[Post]) -> set[str]:
    """Among numbers or booleans, "NA" and "NULL" can only mean that a row has no label."""
    keys = {label_key(post.label) for post in posts if post.label is not None}
    marks, others = keys & _MISSING, keys - _MISSING
    if {truth(key) for key in others - {"none"}} == {False, True}:
        marks, others = marks | (keys & {"none"}), others - {"none"}
    if marks and any(number(key) is None and truth(key) is None for key in others):
        label = next(post.label for post in posts if post.label and label_key(post.label) in marks)
        message = "%r is read as a label. If it means that a row has none, pass %s."
        log.warning(message, label, unlabelled_flag(label, posts[0].head))
        return set()
    return marks


def _ticked(post: Post, marks: set[str]) -> list[str] | None:
    """The names of the label columns that say yes."""
    cells = post.label
    empty = [name for name, cell in cells.items() if is_blank(cell) or label_key(cell) in marks]
    if len(empty) == len(cells) or not post.example.response.strip():
        return None
    if empty:
        raise InputError(
            f"{post.where}: {empty[0]!r} is empty, but another label column is not. Write 0 or 1, "
            "or empty them all for an unlabelled row. For a head for each column, pass --kind "
            "classes."
        )
    for name, cell in cells.items():
        if truth(cell) is None:
            raise InputError(
                f"{post.where}: {name!r} is {cell!r}. The columns of a label set must each hold 0 "
                "or 1."
            )
    return [name for name, cell in cells.items() if truth(cell)]
