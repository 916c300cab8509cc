"""Running rows of the papers' tables, and reading back their stored test predictions."""

import fnmatch
import json
import logging
import os
import platform
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_figlang.data.answers import AnswerSheet
from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.tasks import TASKS
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import choose_recipe
from keras_figlang.recipes.table_rows import TABLE_ROWS, TableRow
from keras_figlang.reports.comparison import Measured
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.run import Run
from keras_figlang.runs.stage import read_json
from keras_figlang.workflows.commands import run_command

log = logging.getLogger(__name__)

_PREDICTIONS, _RECORD = "predictions.jsonl", "record.json"
_USUAL_FLAGS = {("recipe", "default"), ("seed", "0")}


def find_rows(patterns: Sequence[str]) -> list[TableRow]:
    names: list[str] = []
    for pattern in patterns:
        if not (found := fnmatch.filter(TABLE_ROWS, pattern.casefold())):
            raise InputError(f"No row is named {pattern!r}. 'figlang reproduce' lists them.")
        names += found
    return [TABLE_ROWS[name] for name in dict.fromkeys(names)]


@dataclass(frozen=True)
class Grid:
    """`results` keeps each row's predictions and record, and `runs` the models."""

    results: Path
    runs: Path
    data_dir: Path | None = None
    # Such as --accumulate, which leave the recipe as it is.
    execution_flags: Sequence[str] = ()

    def finish(self, row: TableRow, seed: int) -> None:
        """Train and predict, or go on with that, unless the row has this seed already."""
        folder = self.results / row.name / (f"seed-{seed}" if seed else "")
        if (folder / _PREDICTIONS).exists():
            if not _is_current(folder, row):
                raise InputError(f"{folder} is from another recipe. Delete it and its model first.")
            log.info(
                "Row %s, seed %d: kept from %s. Delete that to run it.", row.name, seed, folder
            )
            return
        log.info("Row %s, seed %d", row.name, seed)
        run = self.runs / (f"{row.name}-seed-{seed}" if seed else row.name)
        command = ["train", *self._flags(row, seed)]
        places = ["--out", str(run), *["--data-dir", str(self.data_dir)] * bool(self.data_dir)]
        clock = run.with_name(f"{run.name}.seconds")
        earlier = read_json(clock) if clock.exists() and run.exists() else 0.0
        run_command([*command, *places], lambda seconds: write_text(clock, str(earlier + seconds)))
        trained = Run.open(run)
        record = {
            "command": shlex.join(["figlang", *command]),
            "training_seconds": round(read_json(clock)),
            "hardware": _hardware(trained),
            "package_version": trained.record.package_version,
            "recipe": trained.settings.recipe,
        }
        write_text(folder / _RECORD, json.dumps(record, indent=2) + "\n")
        self._predict(run, row.task, folder / _PREDICTIONS)

    def measured(self, row: TableRow) -> Measured | None:
        files = []
        for file in sorted((self.results / row.name).rglob(_PREDICTIONS)):
            if _is_current(file.parent, row):
                files.append(file)
            else:
                log.warning("Leaving out %s, which is from another recipe.", file)
        if not files:
            return None
        examples = self.test_rows(row.task)
        return Measured(
            gold=TASKS[row.task].target.encode(examples),
            decided=[_decisions(file, row, examples) for file in files],
            records=[read_json(file.with_name(_RECORD)) for file in files],
        )

    def test_rows(self, task: str) -> list[Example]:
        return [row for row in TASKS[task].read("test", self.data_dir) if row.label is not None]

    def _flags(self, row: TableRow, seed: int) -> list[str]:
        recipe = row.recipe
        if not isinstance(recipe, str):
            file = self.results / row.name / "recipe.json"
            write_text(file, json.dumps(recipe, indent=2) + "\n")
            recipe = os.path.relpath(file)
        given = {"task": row.task, "recipe": recipe, **row.settings, "seed": str(seed)}
        pairs = (pair for pair in given.items() if pair not in _USUAL_FLAGS)
        words = (word for name, value in pairs for word in (f"--{name}", value))
        return [*words, *self.execution_flags]

    def _predict(self, run: Path, task: str, output: Path) -> None:
        rows = (
            {"id": row.id, "response": row.response, "context": row.context}
            for row in self.test_rows(task)
        )
        with tempfile.TemporaryDirectory() as folder:
            posts = Path(folder, "posts.jsonl")
            write_text(posts, "".join(f"{json.dumps(row)}\n" for row in rows))
            run_command(["predict", str(run), str(posts), "--output", str(output)])


def _is_current(folder: Path, row: TableRow) -> bool:
    stored = read_json(folder / _RECORD).get("recipe", {})
    return choose_recipe(stored, TASKS[row.task], {}) == row.chosen_recipe()


def _decisions(file: Path, row: TableRow, examples: Sequence[Example]) -> np.ndarray:
    target, sheet = TASKS[row.task].target, AnswerSheet(file, examples)
    with DataFile(file).open(lambda names: names) as table:
        for where, cells in table.records:
            typed = cells.get("label", cells.get("labels", cells.get("score")))
            sheet.labels[sheet.row(str(cells.get("id")), where)] = target.parse(typed, where=where)
    return sheet.decisions(target)


def _hardware(run: Run) -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    processor = f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}"
    trainings = (stage.manifest().get("training", {}) for stage in run.model.finished_stages())
    return "; ".join([processor, *sorted({each["devices"] for each in trainings if each})])
