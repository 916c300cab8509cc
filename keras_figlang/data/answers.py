"""The shared task's `answer.txt`: no header, one `id,LABEL` a line."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.data.text_files import read_lines
from keras_figlang.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SEPARATORS = ",;\t| "


def format_answers(examples: Sequence[Example], predicted: np.ndarray, target: Classes) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        (_cell(example.id), target.names[index])
        for example, index in zip(examples, predicted, strict=True)
    )
    return text.getvalue()


def read_answers(path: Path, examples: Sequence[Example], target: Classes) -> np.ndarray:
    """The class index that the file gives each example. Its lines may come in any order."""
    rows = rows_by_id(examples)
    answers: dict[int, int] = {}
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        cells = _cells(line, rows)
        if not cells:
            continue
        if len(cells) == 2 and _key(cells[0]) not in rows and _key(cells[1]) in rows:
            cells.reverse()
        if _key(cells[0]) not in rows:
            # Above the first answer, a line that names no label is a title or a header.
            if not answers and not any(
                name.casefold() == cells[-1].casefold() for name in target.names
            ):
                continue
            raise InputError(f"{where}: no row has the id {cells[0]!r}. Is it the right task?")
        if len(cells) < 2:
            raise InputError(f"{where}: expected id,LABEL but found {line[:80]!r}.")
        row = rows[_key(cells[0])]
        if row in answers:
            raise InputError(f"{where}: a second answer for {cells[0]!r}.")
        answers[row] = target.names.index(target.parse(cells[1], where=where))
    if missing := [example.id for row, example in enumerate(examples) if row not in answers]:
        raise InputError(
            f"{path} has no answer for {len(missing)} of {len(examples)} rows, {missing[0]!r} "
            "first. It needs one id,LABEL line for each."
        )
    return np.array([answers[row] for row in range(len(examples))])


def rows_by_id(examples: Sequence[Example]) -> dict[str, int]:
    """Each id's row number. Refuses ids that an answer file could not tell apart."""
    rows: dict[str, int] = {}
    for row, example in enumerate(examples):
        if rows.setdefault(_key(str(example.id)), row) != row:
            raise InputError(f"Two rows have the id {example.id!r}. Answers need distinct ids.")
    return rows


def _cell(example_id: str | int) -> str:
    """An id that a spreadsheet will not take for a formula."""
    text = str(example_id)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _key(cell: str) -> str:
    return cell.lstrip("'").strip().casefold()


def _cells(line: str, ids: dict[str, int]) -> list[str]:
    """The line's filled cells, split at whichever separator leaves a known id first."""
    readings = []
    for separator in _SEPARATORS:
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
        readings.append([cell.strip() for cell in cells if cell.strip()])
    if not all(readings):
        return []
    return max(readings, key=lambda cells: (_key(cells[0]) in ids, len(cells) == 2))
