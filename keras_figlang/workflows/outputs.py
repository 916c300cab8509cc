"""Files that a user asks a command to write."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import atomic_file
from keras_figlang.runs.run import Run


def check_output_file(
    output: Path | None, *, inputs: Sequence[Source | None], run: Run | None
) -> None:
    """Refuse, before any work, a place that cannot be written or that holds the command's input."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file.")
    if is_stream(output):
        return
    if not os.access(output.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {output}: {output.parent} does not exist or is read-only.")
    if any(_is_same_file(source, output) for source in inputs):
        raise InputError(f"{output} is also an input. Name another file.")
    stored = run.record.files if run else ()
    if any(_is_same_file(source, output) or _has_moved_to(source, output) for source in stored):
        raise InputError(f"{output} holds rows that the run was trained with. Name another file.")
    if any(_is_same_file(source, output) for source in map(DataFile, task_files(None))):
        raise InputError(f"{output} is a file of a built-in task. Name another file.")
    if any(other.owns(output) for other in _runs_around(output)):
        raise InputError(f"{output} is part of a run. Name another file.")


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give a new or empty folder.")


def check_new_run_folder(folder: Path) -> None:
    require_free(folder)
    if any(other.owns(folder) for other in _runs_around(folder)):
        raise InputError(f"{folder} is part of a run. Name another folder.")


def _runs_around(path: Path) -> Iterator[Run]:
    for folder in path.resolve().parents:
        with suppress(InputError, OSError):
            yield Run.open(folder)


def task_files(data_dir: Path | None) -> Iterator[Path]:
    """Every place where a built-in task's file may lie."""
    for file in (file for task in TASKS.values() for file in task.files.values()):
        yield from [file] if isinstance(file, Path) else file.places(data_dir)


def _is_same_file(source: Source | None, output: Path) -> bool:
    """Standard input may be a file too."""
    with suppress(OSError, ValueError):
        if isinstance(source, DataFile):
            status = source.path.stat() if source.path else os.fstat(sys.stdin.fileno())
            return os.path.samestat(status, output.stat())
    return False


def _has_moved_to(file: DataFile | None, output: Path) -> bool:
    """As when a project's folder is renamed."""
    gone = file.path if file and file.path and not file.path.exists() else None
    return gone is not None and gone.name == output.name and output.exists()


def open_output(output: Path) -> AbstractContextManager[BinaryIO]:
    """Replace a file atomically, following a link."""
    return output.open("ab") if is_stream(output) else atomic_file(output.resolve())


def write_output(output: Path, text: str) -> None:
    with open_output(output) as file:
        file.write(text.encode())


def is_stream(output: Path) -> bool:
    """A pipe or a device. /dev/stdout is one even when the shell has pointed it at a file."""
    return output.parent in (Path("/dev"), Path("/dev/fd")) or (
        output.exists() and not output.is_file()
    )
