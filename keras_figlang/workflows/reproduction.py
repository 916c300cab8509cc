"""Running rows of the papers' tables, and reading back their stored test predictions."""

import fnmatch
import json
import logging
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_figlang.data.answers import AnswerSheet
from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.posts import Post
from keras_figlang.data.tasks import TASKS
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.recipes.table_rows import TABLE_ROWS, TableRow
from keras_figlang.reports.comparison import Measured
from keras_figlang.runs.atomic import atomic_file, write_text
from keras_figlang.runs.run import Run
from keras_figlang.runs.stage import read_json
from keras_figlang.workflows.prediction import results_for
from keras_figlang.workflows.result_files import write_results

log = logging.getLogger(__name__)

_PREDICTIONS, _RECORD = "predictions.jsonl", "record.json"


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

    def finish(self, row: TableRow, seed: int) -> None:
        """Train and predict, or go on with that, unless the row has this seed already."""
        folder = self.results / row.name / (f"seed-{seed}" if seed else "")
        if (folder / _PREDICTIONS).exists():
            return
        log.info("Row %s, seed %d", row.name, seed)
        run = self.runs / (f"{row.name}-seed-{seed}" if seed else row.name)
        flags = ["--task", row.task, *row.flags, *["--seed", str(seed)] * bool(seed)]
        if row.recipe:
            recipe = self.results / row.name / "recipe.json"
            write_text(recipe, json.dumps(row.recipe, indent=2) + "\n")
            flags += ["--recipe", os.path.relpath(recipe)]
        seconds = self._train(flags, run)
        trained = Run.open(run)
        record = {
            "command": shlex.join(["figlang", "train", *flags]),
            "training_seconds": round(seconds),
            "hardware": _hardware(trained),
            "package_version": trained.record.package_version,
        }
        write_text(folder / _RECORD, json.dumps(record, indent=2) + "\n")
        predictor = load_predictor(trained)
        results = results_for(predictor, [Post("", each) for each in self.test_rows(row.task)])
        with atomic_file(folder / _PREDICTIONS) as file:
            write_results(file, results, predictor.target, "jsonl")

    def measured(self, row: TableRow) -> Measured | None:
        files = sorted((self.results / row.name).rglob(_PREDICTIONS))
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

    def _train(self, flags: list[str], run: Path) -> float:
        """In a process of its own, which frees its memory. Returns the time of all attempts."""
        clock = run.with_name(f"{run.name}.seconds")
        seconds = read_json(clock) if clock.exists() and run.exists() else 0.0
        places = ["--out", str(run), *["--data-dir", str(self.data_dir)] * bool(self.data_dir)]
        command = [sys.executable, "-m", "keras_figlang", "train", *flags, *places]
        started = time.monotonic() - seconds
        # In a session of its own, so that Ctrl-C reaches it once, from here, and it saves its step.
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as child:
            try:
                while child.poll() is None:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(timeout=10)
                    write_text(clock, str(seconds := time.monotonic() - started))
            finally:
                child.terminate()
                child.wait()
        if child.returncode:
            raise InputError(f"{run.name} did not finish; see above.")
        return seconds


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
