"""The files of HAHA 2021: its labelled tweets, and the submission CSV."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from keras_figlang.data.examples import Example, Label
from keras_figlang.data.files.delimited import as_text_cell, format_rows, read_table
from keras_figlang.data.files.records import Record, Table, UsedNames, is_blank, name_key
from keras_figlang.data.files.sources import Source
from keras_figlang.data.targets import LABEL_SEPARATOR, Classes, LabelSet, Score, Target
from keras_figlang.data.tasks.answers import AnswerSheet, id_key
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

TARGETS: dict[str, Target] = {
    "is_humor": Classes(names=("NOT_HUMOR", "HUMOR"), metric="f1"),
    "humor_rating": Score(low=1, high=5),
    "humor_mechanism": Classes(
        names=(
            *("absurd", "analogy", "embarrassment", "exaggeration", "insults", "irony"),
            *("misunderstanding", "parody", "reference", "stereotype", "unmasking", "wordplay"),
        )
    ),
    "humor_target": LabelSet(
        names=(
            *("age", "body shaming", "ethnicity/origin", "family/relationships", "health", "lgbt"),
            *("men", "professions", "religion", "self-deprecating", "sexual aggressors"),
            *("social status", "substance use", "technology", "women"),
        )
    ),
}


def read_tweets(path: Path, column: str, *, humorous_only: bool) -> list[Example]:
    """Only the text is input. A tweet that is not annotated for `column` has no label."""
    # An empty target means "no target" only where a mechanism shows that the row was annotated.
    witness = "humor_mechanism" if column == "humor_target" else column
    examples = []
    for where, cells in read_table(
        path, dict.fromkeys(["id", "text", "is_humor", witness, column])
    ):
        humorous = TARGETS["is_humor"].parse(cells["is_humor"], where=where) == "HUMOR"
        annotated = column == "is_humor" or (humorous and _is_filled(cells[witness]))
        label = TARGETS[column].parse(cells[column], where=where) if annotated else None
        if humorous or not humorous_only:
            examples.append(Example(cells["id"].strip(), cells["text"], label=label))
    if all(example.label is None for example in examples):
        raise InputError(f"{path} has no rows with a {column}.")
    return examples


@dataclass(frozen=True)
class SpeltOutTargets:
    """Rows in which HAHA's "no target", an empty cell beside a mechanism, reads as `none`."""

    source: Source

    @property
    def name(self) -> str:
        return self.source.name

    @contextmanager
    def open(self, used: UsedNames) -> Iterator[Table]:
        def with_mechanism(names: Sequence[str]) -> Sequence[str]:
            return (found := used(names)) and [*found, *_named("humor_mechanism", names)]

        with self.source.open(with_mechanism) as table:
            yield replace(table, records=map(_spelt_out, table.records))


def _spelt_out(record: Record) -> Record:
    cells = record.cells
    if not any(_is_filled(cells[name]) for name in _named("humor_mechanism", cells)):
        return record
    empty = (name for name in _named("humor_target", cells) if not _is_filled(cells[name]))
    return record._replace(cells=cells | dict.fromkeys(empty, "none"))


def _named(column: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name_key(name) == name_key(column)]


def read_submission(path: Path, column: str, examples: Sequence[Example]) -> np.ndarray:
    """The file's decisions [rows, outputs]. Only the rows with a gold label need one."""
    target, sheet = TARGETS[column], AnswerSheet(path, examples)
    filled = False
    for where, cells in read_table(path, ["id", column]):
        row = sheet.row(cells["id"], where)
        label: Label | None = frozenset() if isinstance(target, LabelSet) else None
        if _is_filled(cells[column]):
            label, filled = target.parse(cells[column], where=where), True
        # The task's entries leave a mechanism empty where they saw no joke, which counts as wrong.
        elif column in ("is_humor", "humor_rating") and examples[row].label is not None:
            raise InputError(f"{where}: no {column} for {examples[row].id!r}.")
        sheet.labels[row] = label
    if not filled:
        log.warning("The %s column of %s is empty.", column, path)
    return sheet.decisions(target)


def format_submission(
    column: str, examples: Sequence[Example], decided: np.ndarray, earlier: Path
) -> str:
    """A submission with `column` filled in. If `earlier` is one, its other columns are kept."""
    kept = _earlier_rows(earlier, examples)
    rows: list[Sequence[object]] = [["id", *TARGETS]]
    for example, decision in zip(examples, decided, strict=True):
        cells = kept.get(id_key(example.id), {}) | {column: _cell(column, decision)}
        rows.append([as_text_cell(example.id), *(cells.get(name, "") for name in TARGETS)])
    return format_rows(rows)


def _earlier_rows(path: Path, examples: Sequence[Example]) -> dict[str, dict[str, str]]:
    if not path.is_file() or not path.stat().st_size:
        return {}
    rows = {id_key(cells["id"]): cells for _, cells in read_table(path, ["id"])}
    columns = {name for cells in rows.values() for name in cells}
    if not (rows.keys() <= {id_key(row.id) for row in examples} and columns <= {"id", *TARGETS}):
        raise InputError(f"{path} is not a submission for these rows. Name another file.")
    return rows


def _cell(column: str, decision: np.ndarray) -> str:
    if column == "is_humor":
        return str(decision.argmax())
    label = TARGETS[column].label(decision)
    return LABEL_SEPARATOR.join(sorted(label)) if isinstance(label, frozenset) else str(label)


def _is_filled(cell: object) -> bool:
    return not is_blank(cell) and str(cell).strip().casefold() != "null"
