"""What the readers of every format share: records, limits, and finding a header."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from keras_figlang.errors import InputError

MAX_ROW_CHARACTERS = 1_000_000
MAX_NESTING = 64
# A header is looked for among this many lines.
TITLE_LINES = 50
# What may stand right above the header of a single column: a gap, a comment, or Excel's hint.
_NO_POST = re.compile(r"$|# |sep=|```")

# Which of a header's names the reader of a table would use. None of them if it is no header.
UsedNames = Callable[[Sequence[str]], Sequence[str]]


class Record(NamedTuple):
    """One row's values by their names as typed. `where` is its place, for messages."""

    where: str
    cells: dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    records: Iterator[Record]
    # None where each record has names of its own, as in JSON.
    header: Sequence[str] | None = None
    # From 0 to 1, or None where the end is not known.
    share_read: Callable[[], float | None] = lambda: None
    # Whether the next row of a pipe has yet to come.
    is_paused: Callable[[], bool] = lambda: False
    # Whether the file has no header, so that `header` is "1", "2" and so on.
    by_position: bool = False
    # A Parquet file converts only the columns in use, and those added here before it is read.
    also_wanted: list[str] = field(default_factory=list)


class ClassName(str):
    """The name of a class that its file stores as the number `code`."""

    code: int


def positions(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def too_large(where: str) -> InputError:
    return InputError(f"{where}: a row may hold at most {MAX_ROW_CHARACTERS:,} characters.")


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


@functools.lru_cache(4096)
def name_key(name: str) -> str:
    """A column's name without its letter case, accents and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold()) or name.strip()


def find_header(rows: Sequence[Sequence[str]], used: UsedNames) -> int | None:
    """Which of `rows` is the header: the first with the most names in use, if any has one."""
    counts = [
        len(names) if (names := used(cells)) and not _is_data(rows, number, names, used) else 0
        for number, cells in enumerate(rows)
    ]
    return counts.index(max(counts)) if any(counts) else None


def _is_data(
    rows: Sequence[Sequence[str]], number: int, names: Sequence[str], used: UsedNames
) -> bool:
    """Whether a row has such `names` as "comment" only as values."""
    cells = rows[number]
    was_named = not (used(["text"]) and used(["body"]))
    is_set_apart = not number or _NO_POST.match("".join(rows[number - 1]))
    if len(names) == 1 and not (is_set_apart or was_named):
        # In a column of posts, one may read "Review", or "Good, review, thanks".
        below = [row for row in rows[number + 1 :] if any(row)][:3]
        if sum(map(bool, cells)) == 1 or not any(row[1:] for row in below):
            return True
    others = (row for row in rows[number + 1 :] if row != cells)
    recurs = any(
        mine == theirs and mine in names
        for row in others
        for mine, theirs in zip(cells, row, strict=False)
    )
    unused = [cell for cell in cells if cell not in names]
    # Without a header above that is as wide, it takes more evidence.
    if not any(sum(map(bool, row)) >= max(2, sum(map(bool, cells))) for row in rows[:number]):
        return recurs and any(len(cell.split()) > 3 or cell.isdecimal() for cell in unused)
    return recurs or any(re.search(r"[\d\s]", cell) for cell in unused)


def under_header(
    header: Sequence[str], rows: Iterable[tuple[str, Sequence[Any]]]
) -> Iterator[Record]:
    """The rows that are not blank, nor the header again, as where two exports were joined.

    The empty cell of a table of one column is a row, since it cannot be told from an empty post.
    """
    names = list(header)
    for where, cells in rows:
        again = (
            len(cells) >= len(names) > 1
            and not names[0].isdecimal()
            and all(
                str(cell).strip('\ufeff" ') == name
                for cell, name in zip(cells, names, strict=False)
            )
        )
        if len(cells) == len(names) == 1 or not (again or all(map(is_blank, cells))):
            padded = [*cells, *[""] * (len(names) - len(cells))]
            yield Record(where, dict(zip(names, padded, strict=False)))
