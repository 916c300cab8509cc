"""The shared task's `answer.txt`: no header, one `id,LABEL` a line."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_figlang.data.examples import Example, Label
from keras_figlang.data.files.delimited import as_text_cell, cells_of, format_rows
from keras_figlang.data.files.text import read_lines
from keras_figlang.data.targets import Classes, Target
from keras_figlang.errors import InputError

_SEPARATORS = ",;\t| "


class AnswerSheet:
    """Matches a file's answers, which may come in any order, to the examples."""

    def __init__(self, path: Path, examples: Sequence[Example]) -> None:
        self._path, self._examples = path, examples
        self.ids = rows_by_id(examples)
        self.labels: dict[int, Label | None] = {}

    def row(self, typed_id: str, where: str) -> int:
        """The number of the example with that id, which must have no answer yet."""
        row = self.ids.get(id_key(typed_id))
        if row is None:
            raise InputError(
                f"{where}: no row has the id {typed_id!r}. Is it the right task and split?"
            )
        if row in self.labels:
            raise InputError(f"{where}: a second answer for {typed_id!r}.")
        return row

    def decisions(self, target: Target) -> np.ndarray:
        """The answers [rows, outputs] for the examples that have a gold label."""
        scored = {n: row for n, row in enumerate(self._examples) if row.label is not None}
        if missing := [row.id for n, row in scored.items() if n not in self.labels]:
            raise InputError(
                f"{self._path} has no answer for {len(missing)} of {len(scored)} rows, "
                f"{missing[0]!r} first. It needs one line for each."
            )
        return target.encode([replace(row, label=self.labels[n]) for n, row in scored.items()])


def format_answers(examples: Sequence[Example], decided: np.ndarray, target: Classes) -> str:
    return format_rows(
        (as_text_cell(example.id), target.label(decision))
        for example, decision in zip(examples, decided, strict=True)
    )


def read_answers(path: Path, examples: Sequence[Example], target: Classes) -> np.ndarray:
    """The file's decisions [rows, classes]."""
    sheet = AnswerSheet(path, examples)
    names = {name.casefold() for name in target.names}
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        cells = _cells(line, sheet.ids)
        if not cells:
            continue
        known = [id_key(cell) in sheet.ids for cell in cells]
        if known == [False, True]:
            cells.reverse()
        # Above the first answer, a line that names no row and no label is a title or a header.
        elif not (sheet.labels or known[0] or cells[-1].casefold() in names):
            continue
        row = sheet.row(cells[0], where)
        if len(cells) < 2:
            raise InputError(f"{where}: expected id,LABEL but found {line[:80]!r}.")
        sheet.labels[row] = target.parse(cells[1], where=where)
    return sheet.decisions(target)


def rows_by_id(examples: Sequence[Example]) -> dict[str, int]:
    """Each id's row number. Refuses ids that an answer file could not tell apart."""
    rows: dict[str, int] = {}
    for row, example in enumerate(examples):
        if rows.setdefault(id_key(example.id), row) != row:
            raise InputError(f"Two rows have the id {example.id!r}. Answers need distinct ids.")
    return rows


def id_key(typed: str | int) -> str:
    return str(typed).lstrip("'").strip().casefold()


def _cells(line: str, ids: dict[str, int]) -> list[str]:
    """The line's filled cells, split at whichever separator leaves a known id first."""
    readings = []
    for separator in _SEPARATORS:
        cells = cells_of(line, separator)
        readings.append([cell.strip() for cell in cells if cell.strip()])
    if not all(readings):
        return []
    return max(readings, key=lambda cells: (id_key(cells[0]) in ids, len(cells) == 2))
