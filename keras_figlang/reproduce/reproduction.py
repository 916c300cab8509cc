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
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.tasks.answers import AnswerSheet
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.base import trains_a_network
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.reproduce.commands import run_command
from keras_figlang.reproduce.comparison import Measured, RowRecord
from keras_figlang.reproduce.table_rows import TABLE_ROWS, TableRow
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.interfaces import Fields
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.runs.stage import read_json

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
class Reproduction:
    """`results` keeps each row's predictions and record, and `runs` the models."""

    results: Path
    runs: Path
    data_dir: Path | None = None
    # Such as --accumulate, which leave the recipe as it is.
    execution_flags: Sequence[str] = ()
    _test_sets: dict[str, list[Example]] = field(default_factory=dict, init=False)

    def finish(self, row: TableRow, seed: int) -> None:
        """Train and predict, or go on with that, unless the row has this seed already."""
        folder = self.results / row.name / (f"seed-{seed}" if seed else "")
        if (folder / _PREDICTIONS).exists():
            _read(folder, row, self._test_rows(row.task))
            log.info("Row %s, seed %d: kept from %s.", row.name, seed, folder)
            return
        log.info("Row %s, seed %d", row.name, seed)
        run = self._trained(row, seed)
        precision = Run.open(run).precision
        _write_record(folder, _read_record(run).model_copy(update={"precision": precision}))
        self._predict(run, row.task, folder / _PREDICTIONS)

    def measured(self, row: TableRow) -> Measured | None:
        first, found = self.results / row.name, []
        seeds = [each for each in first.glob("seed-*") if re.fullmatch(r"seed-\d+", each.name)]
        for folder in [first, *sorted(seeds)]:
            if (folder / _PREDICTIONS).exists():
                # Without the test set, stop: the table would lose rows that are sound.
                examples = self._test_rows(row.task)
                try:
                    found.append(_read(folder, row, examples))
                except InputError as error:
                    log.warning("Leaving %s out of the table. %s", folder, error)
        if not found:
            return None
        decided, records = zip(*found, strict=True)
        return Measured(TASKS[row.task].target.encode(examples), decided, records)

    def _trained(self, row: TableRow, seed: int) -> Path:
        """The row's run folder. Rows that start from one general model train it once."""
        earlier = row.start or row.teacher
        start = self._trained(earlier, seed) if earlier else None
        if start and row.zero_labels:
            return start
        run = self.runs / (f"{row.name}-seed-{seed}" if seed else row.name)
        if (run / RECORD_FILE).exists():
            _require_current(_recipe(Run.open(run), row), row, run)
        if not (run / _RECORD).exists():
            record = self._train(row, seed, run, start)
            _write_record(
                run, record.after(_read_record(start), row.earlier_flag) if start else record
            )
        return run

    def _train(self, row: TableRow, seed: int, run: Path, start: Path | None) -> RowRecord:
        command = ["train", *self._flags(row, seed)]
        places = ["--out", str(run), *["--data-dir", str(self.data_dir)] * bool(self.data_dir)]
        places += [f"--{row.earlier_flag}", str(start)] if start else []
        clock = run.with_name(f"{run.name}.seconds")
        earlier = read_json(clock) if clock.exists() and run.exists() else 0.0
        run_command([*command, *places], lambda seconds: write_text(clock, str(earlier + seconds)))
        trained = Run.open(run)
        return RowRecord(
            command=shlex.join(["figlang", *command]),
            training_seconds=round(read_json(clock)),
            hardware=_hardware(trained),
            package_version=trained.record.package_version,
            recipe=_recipe(trained, row),
        )

    def _test_rows(self, task: str) -> list[Example]:
        if task not in self._test_sets:
            rows = TASKS[task].read("test", self.data_dir)
            self._test_sets[task] = [row for row in rows if row.label is not None]
        return self._test_sets[task]

    def _flags(self, row: TableRow, seed: int) -> list[str]:
        recipe = row.recipe
        if not isinstance(recipe, str):
            file = self.results / row.name / "recipe.json"
            write_text(file, recipe.model_dump_json(indent=2) + "\n")
            recipe = os.path.relpath(file)
        given = {"task": row.task, "recipe": recipe, **row.settings, "seed": str(seed)}
        pairs = (pair for pair in given.items() if pair not in _USUAL_FLAGS)
        words = (word for name, value in pairs for word in (f"--{name}", value))
        return [*words, *(self.execution_flags if trains_a_network(row.chosen_recipe()) else ())]

    def _predict(self, run: Path, task: str, output: Path) -> None:
        rows = (
            {"id": row.id, "response": row.response, "context": row.context}
            for row in self._test_rows(task)
        )
        with tempfile.TemporaryDirectory() as folder:
            posts = Path(folder, "posts.jsonl")
            write_text(posts, "".join(f"{json.dumps(row)}\n" for row in rows))
            run_command(["predict", str(run), str(posts), "--output", str(output)], on_cpu=True)


def _recipe(run: Run, row: TableRow) -> Fields:
    """Without the path of the run that it started from, or learnt from."""
    if row.teacher:
        return run.settings.recipe | {"teacher": {"kind": "run", "folder": row.teacher.name}}
    return run.settings.recipe | ({"encoder": row.start.name} if row.start else {})


def _read(folder: Path, row: TableRow, examples: Sequence[Example]) -> tuple[np.ndarray, RowRecord]:
    record = _read_record(folder)
    _require_current(record.recipe, row, folder)
    return _decisions(folder / _PREDICTIONS, row, examples), record


def _write_record(folder: Path, record: RowRecord) -> None:
    write_text(folder / _RECORD, json.dumps(record.model_dump(), indent=2) + "\n")


def _read_record(folder: Path) -> RowRecord:
    try:
        return RowRecord.model_validate_json((folder / _RECORD).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder / _RECORD} is missing or damaged. Delete its folder to run the row again."
        ) from error


def _require_current(stored: Fields, row: TableRow, folder: Path) -> None:
    with suppress(InputError):
        if choose_recipe(stored, TASKS[row.task], {}) == row.chosen_recipe():
            return
    raise InputError(f"{folder} is from another recipe. Move or delete it to run the row again.")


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
    trainings = (stage.manifest().get("training", {}) for stage in run.stages)
    return "; ".join([processor, *sorted({each["devices"] for each in trainings if each})])
