"""The task of a general sarcasm model: public corpora, clear of every FigLang row."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import apart_from
from keras_figlang.data.tasks.corpora import CORPORA, without_markers
from keras_figlang.data.tasks.task import SarcasmTask, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class GeneralTask(SarcasmTask):
    corpora: Sequence[str]
    # The tasks whose training and test files it must share no text with.
    benchmarks: Sequence[Task]

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        if split != "train":
            return super().read(split, data_dir)
        rows = [_unmarked(row) for name in self.corpora for row in CORPORA[name](data_dir)]
        rows = [row for row in rows if row.response]
        files = ((task, name) for task in self.benchmarks for name in task.files)
        taken = [_unmarked(row) for task, name in files for row in task.read(name, data_dir)]
        clear = apart_from(taken, rows)
        log.info(
            "Dropping %d of %d rows, whose reply or parent is a turn of FigLang's files.",
            len(rows) - len(clear),
            len(rows),
        )
        return clear


def _unmarked(row: Example) -> Example:
    context = tuple(filter(None, map(without_markers, row.context)))
    return replace(row, response=without_markers(row.response), context=context)
