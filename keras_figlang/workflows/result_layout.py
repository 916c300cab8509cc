"""The columns that predictions have in a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from keras_figlang.data.targets import LabelSet, Score, Target
from keras_figlang.workflows.result_files import Column

NUMBERS, _TEXTS = (0.0,), ("",)


@dataclass(frozen=True)
class Layout:
    # By head.
    targets: Mapping[str, Target]
    # The input's columns that go along, and the one that holds its ids.
    kept: Sequence[str] = ()
    id_column: str | None = None

    @cached_property
    def predicted(self) -> list[Column]:
        heads = (_columns(name, target) for name, target in self.targets.items())
        return [*(column for head in heads for column in head), Column("error", ("error",), _TEXTS)]

    @property
    def columns(self) -> list[Column]:
        kept = (Column(name, (name,)) for name in self.renamed(dict.fromkeys(self.kept)))
        return [Column("id", ("id",)), *kept, *self.predicted]

    def renamed(self, cells: Mapping[str, Any] | None) -> dict[str, Any]:
        """Kept cells, under names that a result uses in no format."""
        if not cells:
            return {}
        names = free_names(tuple(cells), self._taken)
        return {
            new: cell
            for new, (name, cell) in zip(names, cells.items(), strict=True)
            if not name == self.id_column == "id"
        }

    @cached_property
    def _taken(self) -> tuple[str, ...]:
        return "id", *(name for column in self.predicted for name in (column.name, column.path[0]))


@lru_cache(256)
def free_names(names: tuple[str, ...], taken: tuple[str, ...]) -> list[str]:
    """A name that is `taken` gets `input_` before it. Many databases ignore letter case."""
    results, used = set(map(str.casefold, taken)), set(map(str.casefold, (*taken, *names)))
    free = []
    for name in names:
        if name.casefold() in results:
            while name.casefold() in used:
                name = f"input_{name}"
            used.add(name.casefold())
        free.append(name)
    return free


def _columns(head: str, target: Target) -> Iterator[Column]:
    prefix, outer = (f"{head}.", (head,)) if head else ("", ())
    if isinstance(target, Score):
        yield Column(f"{prefix}score", (*outer, "score"), NUMBERS)
        return
    is_set = isinstance(target, LabelSet)
    answer = "labels" if is_set else "label"
    yield Column(prefix + answer, (*outer, answer), target.values or target.names, is_set)
    for name in target.names:
        yield Column(f"{prefix}probability_{name}", (*outer, "probabilities", name), NUMBERS)
