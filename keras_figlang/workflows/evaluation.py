"""Choosing the rows to score a run on, and scoring it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.metrics import score
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.tasks.built_in import find_task
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows.run_data import built_in_task, own_task, rows_for

log = logging.getLogger(__name__)

_CHOSEN_ON = "The run chose its settings on these rows, so new rows will score a little worse."
_TRAINED_ON = (
    "The run was trained on this file, so this score says nothing about new rows. "
    "Add --split validation, or give another file."
)


@dataclass(frozen=True)
class GoldRows:
    task: Task
    # None for a user's file.
    split: str | None
    source: str
    # An answer file covers all of them, but only those with a label are scored.
    examples: list[Example]
    note: str | None

    @property
    def labelled(self) -> list[bool]:
        return [row.label is not None for row in self.examples]

    @property
    def scored(self) -> list[Example]:
        return [row for row in self.examples if row.label is not None]

    def at_prevalence(self, prevalence: Prevalence | None) -> "GoldRows":
        if prevalence is None:
            return self
        note = (
            f"The run is adjusted to a prevalence of {prevalence}, which these rows may not have."
        )
        return replace(self, note=" ".join(filter(None, [self.note, note])))

    def evaluation(self, decided: np.ndarray, run: Run | None) -> Evaluation:
        target = self.task.target
        scores = score(target, target.encode(self.scored), decided, constant=self.task.constant)
        paper = _paper_score(self.task, run) if self.split in ("test", "dev") else None
        return Evaluation(
            self.task, self.split, self.source, self.scored, decided, scores, paper, self.note
        )


def gold_rows(
    run: Run | None,
    *,
    task_name: str | None = None,
    split: str | None = None,
    data: Source | None = None,
    columns: Columns,
    data_dir: Path | None = None,
) -> GoldRows:
    """By default the task's test set or, for a user's own data, the validation rows."""
    task = find_task(task_name) if task_name else (built_in_task(run) if run else None)
    if run and task and run.settings.target != task.target:
        raise InputError(f"{run.folder} predicts {run.settings.task}, not {task.name}.")
    if data and split not in (None, "validation"):
        raise InputError(f"Give either --data or --split {split}.")
    if data and not split:
        if run and not built_in_task(run):
            return _from_file(own_task(run, data, columns), task, run)
        assert task is not None
        return _from_file(rows_for(task, data, columns), task, run)
    if task and split != "validation":
        split = split or "test"
        return GoldRows(
            task, split, f"{task.name} {split}", task.read(split, data_dir), task.caveat
        )
    if run is None or (task and task is not built_in_task(run)):
        raise InputError("--split validation needs a run, on the task that it was trained on.")
    if split not in (None, "validation"):
        raise InputError(f"{run.folder} has no {split} set. Give a labelled file with --data.")
    return _validation(run, own_task(run, data, columns) if data or not task else task, data_dir)


def _from_file(own: OwnTask, task: Task | None, run: Run | None) -> GoldRows:
    rows = GoldRows(
        task or own,
        None,
        own.source.name,
        list(own.examples),
        _TRAINED_ON if run and _is_training_data(own, run) else None,
    )
    if not rows.scored:
        raise InputError(f"{own.source.name} has no rows with both a text and a label.")
    if skipped := rows.labelled.count(False):
        log.warning("Skipping %d rows that have no label or no text.", skipped)
    return rows


def _is_training_data(own: OwnTask, run: Run) -> bool:
    """By its rows or, since it may have been edited since, by its place."""
    files = (own.source, run.record.data_file)
    paths = [file.path.resolve() for file in files if isinstance(file, DataFile) and file.path]
    same_place = len(paths) == 2 and paths[0] == paths[1]
    return same_place or fingerprint(own.examples) == run.settings.data


def _validation(run: Run, task: Task, data_dir: Path | None) -> GoldRows:
    examples = task.read("train", data_dir)
    if fingerprint(examples) != run.settings.data:
        flag = "it with --data" if isinstance(task, OwnTask) else "its folder with --data-dir"
        raise InputError(
            f"The {task.name} training file is not the one that {run.folder} was trained on. "
            f"Give {flag}, and --split validation."
        )
    held_out = [examples[row] for row in run.record.validation_rows]
    note = " ".join(filter(None, [task.caveat, _CHOSEN_ON]))
    return GoldRows(task, "validation", f"{task.name} validation", held_out, note)


def _paper_score(task: Task, run: Run | None) -> dict[str, Any] | None:
    """The paper's figure for the run's architecture, or else its best."""
    if not task.paper_scores:
        return None
    row = recipe_of(run).paper_row if run else None
    if row is None or row not in task.paper_scores:
        row = max(task.paper_scores, key=task.paper_scores.__getitem__)
    return {"model": row, task.paper_metric: task.paper_scores[row]}
