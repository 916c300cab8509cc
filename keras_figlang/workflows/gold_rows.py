"""Choosing the labelled rows to score a run on."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.data.targets import Classes, Score, Target
from keras_figlang.data.tasks.built_in import TASKS, find_task
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.run import Run
from keras_figlang.workflows.run_data import built_in_task, own_task, rows_for, with_head_column
from keras_figlang.workflows.trained_rows import dev_file_of

log = logging.getLogger(__name__)

SPLITS = ("test", "dev", "validation")


@dataclass(frozen=True)
class GoldRows:
    task: Task
    # None for the whole of a user's file.
    split: str | None
    source: str
    # An answer file covers all of them, but only those with a label are scored.
    examples: list[Example]
    # A shared task's own test or dev set, whose score compares with others only if it is whole.
    official: bool = False
    # Each example's side, if the file has a split column.
    splits: Sequence[str] | None = None


def gold_rows(
    run: Run | None,
    *,
    task_name: str | None,
    split: str | None,
    data: Source | None,
    columns: Columns,
    data_dir: Path | None,
    more_data: Sequence[Source] = (),
) -> GoldRows:
    """By default the task's test set or, for a user's own data, the validation rows."""
    if split not in (None, *SPLITS):
        raise InputError(f"--split cannot be {split!r}. Choose from {', '.join(SPLITS)}.")
    trained_task = built_in_task(run) if run else None
    task = find_task(task_name) if task_name else trained_task
    if run and task and task.heads:
        task = task.heads.get(run.record.head or "", task)
    if run and task and _is_reordered(run.settings.target, task.target):
        task = replace(task, target=run.settings.target)
    if run and task and (task.heads or run.settings.target != task.target):
        raise InputError(f"{run.name} predicts {run.settings.task}, not {task.name}.")
    if task and not data and columns.are_given:
        raise InputError("The column flags go with --data.")
    if not task and data_dir:
        raise InputError("--data-dir holds a built-in task's files, so it goes with --task.")
    users_dev = run is not None and split == "dev" and run.settings.dev and not (task or data)
    has_test_set = task is not None and "test" in task.files
    if split == "validation" or users_dev or not (has_test_set or data or split):
        if run is None or task is not trained_task:
            raise InputError("--split validation needs a run, on the task that it was trained on.")
        return _validation(run, data, columns, data_dir)
    if task and not data:
        split = split or "test"
        examples = _with_kept(task.read(split, data_dir), task, split, data_dir, columns)
        return GoldRows(task, split, f"{task.name} {split}", examples, True)
    if run and not trained_task:
        own = own_task(run, data, columns, more_data)
        chosen_on = split == "dev" and run.settings.splits and "dev" in (own.splits or ())
        is_its_file = (run.record.head and not data) or fingerprint(
            own.examples
        ) == run.settings.data
        if chosen_on and not task and is_its_file:
            return _validation(run, data, columns, data_dir)
        return _from_file(own, task, split, run)
    assert task is not None and data is not None
    given = with_head_column(run, columns) if run else columns
    return _from_file(rows_for(task, data, given), task, split, run)


def _is_reordered(target: Target, other: Target) -> bool:
    """As when a classifier's first label is mapped to a task's second."""
    both_classes = isinstance(target, Classes) and isinstance(other, Classes)
    return both_classes and target.names == other.names[::-1]  # type: ignore[union-attr]


def _from_file(own: OwnTask, task: Task | None, split: str | None, run: Run | None) -> GoldRows:
    name, examples = own.source.name, list(own.examples)
    if split and split not in (own.splits or ()):
        raise InputError(
            f"{name} has no {split} set: no split column marks one. Give a labelled file with "
            "--data, and no --split."
        )
    if split and own.splits:
        examples = [row for row, side in zip(examples, own.splits, strict=True) if side == split]
        name = f"the {split} rows of {name}"
    skipped = sum(row.label is None for row in examples)
    if suggested := sum(row.is_suggested and row.label is not None for row in examples):
        log.warning("Skipping %d suggested rows, which are no fair sample.", suggested)
        examples = [replace(row, label=None) if row.is_suggested else row for row in examples]
    if skipped + suggested == len(examples):
        column = f" in {own.columns.label!r}" if own.columns.label else ""
        advice = " Pick another head with --label-column." * bool(run and run.record.head)
        raise InputError(f"{name}: no row has both a text and a label{column}.{advice}")
    if skipped:
        log.warning("Skipping %d rows that have no label or no text.", skipped)
    return GoldRows(
        task or own, split, name, examples, _is_official(own.source), None if split else own.splits
    )


def _with_kept(
    examples: list[Example], task: Task, split: str, data_dir: Path | None, columns: Columns
) -> list[Example]:
    """A built-in task reads its files by rules of its own, and keeps no other column."""
    if not columns.kept:
        return examples
    if (file := task.files.get(split)) is None:
        raise InputError(f"The {task.name} task has no columns to slice by.")
    path = file if isinstance(file, Path) else file.locate(data_dir)
    with open_posts(DataFile(path), ColumnChoice(columns)) as posts:
        cells = {str(post.example.id): post.example.kept for post in posts.rows}
    return [replace(row, kept=cells[str(row.id)]) for row in examples]


def _is_official(source: Source) -> bool:
    if not (isinstance(source, DataFile) and source.path and source.path.is_file()):
        return False
    with source.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    files = (task.files.get(split) for task in TASKS.values() for split in ("dev", "test"))
    return any(getattr(file, "sha256", None) == digest for file in files)


def _validation(run: Run, data: Source | None, columns: Columns, data_dir: Path | None) -> GoldRows:
    if run.settings.dev and not data:
        data = dev_file_of(run, "data, and --split validation")
    # The digests are of the rows with every head's labels, under their stored names.
    stored = Run.open(run.folder).whole if run.is_view else run.whole
    built_in = None if data else built_in_task(stored)
    task = built_in or own_task(stored, data, columns)
    examples = task.read("train", data_dir)
    if fingerprint(examples) != (run.settings.dev or run.settings.data):
        flag = "it with --data" if isinstance(task, OwnTask) else "its folder with --data-dir"
        raise InputError(
            f"The {task.name} {'dev' if run.settings.dev else 'training'} file is not the one "
            f"that {run.folder} was trained with. Give {flag}, and --split validation."
        )
    held_out = [examples[row].for_head(run.head_number) for row in run.record.validation_rows]
    held_out = [row for row in held_out if row.label is not None]
    if built_in:
        held_out = _with_kept(held_out, task, "train", data_dir, columns)
    task = task.heads.get(run.record.head or "", task)
    old, new = stored.heads[run.record.head or ""].settings.target, run.settings.target
    if not (isinstance(old, Score) or isinstance(new, Score)):
        held_out = [
            replace(row, label=new.label(marks))
            for row, marks in zip(held_out, old.encode(held_out), strict=True)
        ]
    return GoldRows(replace(task, target=new), "validation", f"{task.name} validation", held_out)
