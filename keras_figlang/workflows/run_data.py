"""Reading data as a finished run expects it."""

from collections.abc import Sequence
from dataclasses import replace

from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.targets import LabelSet
from keras_figlang.data.tasks.built_in import find_task
from keras_figlang.data.tasks.haha import SpeltOutTargets
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import HumourTask, Task
from keras_figlang.errors import InputError
from keras_figlang.runs.run import Run


def built_in_task(run: Run) -> Task | None:
    """None for a user's own rows, and for a run whose labels have been mapped."""
    task = None if run.settings.columns else find_task(run.settings.task)
    return task if task and task.target == run.settings.target else None


def column_choice(run: Run, given: Columns) -> ColumnChoice:
    return ColumnChoice(given, run.settings.columns or _task_columns(built_in_task(run)))


def rows_for(task: Task, source: Source, given: Columns) -> OwnTask:
    """The rows of `source`, labelled by the rules of a built-in task."""
    rows = SpeltOutTargets(source) if isinstance(task.target, LabelSet) else source
    return OwnTask.of(rows, ColumnChoice(given, _task_columns(task)), None, task.target)


def _task_columns(task: Task | None) -> Columns:
    return Columns(label=task.column if isinstance(task, HumourTask) else None)


def with_head_column(run: Run, given: Columns) -> Columns:
    """Another column of a usual name may be another head's, and must not stand in."""
    return given.with_roles(label=run.record.head) if run.record.head else given


def own_task(
    run: Run, source: Source | None, given: Columns, more: Sequence[Source] = ()
) -> OwnTask:
    """The rows of `source` and `more`, by default the run's training files, with its labels."""
    first, *more = [source, *more] if source else training_files(run)
    choice, columns = column_choice(run, with_head_column(run, given)), run.settings.columns
    target = {name: head.target for name, head in run.settings.heads.items()} or run.settings.target
    if source or more or not columns or given.are_given:
        return OwnTask.of(first, choice, None, target, more)
    # A later release may know more usual names than the run's did, and must read the same rows.
    for role in {"context", "parent"} - columns.in_use.keys():
        choice = choice.without(role)
    return replace(OwnTask.of(first, choice, None, target, more), columns=columns)


def training_files(run: Run) -> list[DataFile]:
    files = []
    for stored in (run.record.data_file, *run.record.more_data_files):
        if not (stored and stored.path and stored.path.is_file()):
            place = f"is no longer at {stored.path}" if stored and stored.path else "is not at hand"
            raise InputError(f"The training data of {run.name} {place}. Give a file with --data.")
        files.append(stored)
    return files
