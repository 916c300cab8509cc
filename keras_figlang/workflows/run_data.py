"""Reading data as a finished run expects it."""

from dataclasses import replace

from keras_figlang.data.files.sources import Source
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


def own_task(run: Run, source: Source | None, given: Columns) -> OwnTask:
    """The rows of `source`, by default the run's training file, with the run's labels."""
    stored = run.record.data_file
    if source is None and not (stored and stored.path and stored.path.is_file()):
        place = f"is no longer at {stored.path}" if stored and stored.path else "is not at hand"
        raise InputError(f"The training data of {run.name} {place}. Give a file with --data.")
    choice, columns, target = column_choice(run, given), run.settings.columns, run.settings.target
    if source or not columns or given != Columns():
        return OwnTask.of(source or stored, choice, None, target)  # type: ignore[arg-type]
    # A later release may know more usual names than the run's did, and must read the same rows.
    for role in {"context", "parent"} - columns.in_use.keys():
        choice = choice.without(role)
    assert stored is not None
    return replace(OwnTask.of(stored, choice, None, target), columns=columns)
