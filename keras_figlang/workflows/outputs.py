"""Files that a user asks a command to write."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import atomic_file
from keras_figlang.runs.run import Run


def check_output_file(output: Path | None, *, inputs: list[Source | None], run: Run | None) -> None:
    """Refuse, before any work, a place that cannot be written or that holds the command's input."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file.")
    if is_stream(output):
        return
    if not os.access(output.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {output}: {output.parent} does not exist or is read-only.")
    paths = [source.path for source in inputs if isinstance(source, DataFile) and source.path]
    if output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise InputError(f"{output} is also an input. Name another file.")
    if run and run.owns(output):
        raise InputError(f"{output} is part of the run. Name another file.")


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
