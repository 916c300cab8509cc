"""Files that a user asks a command to write."""

import os
from pathlib import Path

from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.run import Run


def check_output_file(output: Path | None, *, inputs: list[Path | None], run: Run | None) -> None:
    """Refuse, before any work, a place that cannot be written or that holds the command's input."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file.")
    if _is_stream(output):
        return
    if not os.access(output.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {output}: {output.parent} does not exist or is read-only.")
    if output.exists() and any(
        source and source.exists() and output.samefile(source) for source in inputs
    ):
        raise InputError(f"{output} is also an input. Name another file.")
    if run and run.owns(output):
        raise InputError(f"{output} is part of the run. Name another file.")


def write_output(output: Path, text: str) -> None:
    """Replace a file atomically, following a link."""
    if _is_stream(output):
        with output.open("a", encoding="utf-8") as stream:
            stream.write(text)
    else:
        write_text(output.resolve(), text)


def _is_stream(output: Path) -> bool:
    """A pipe or a device. /dev/stdout is one even when the shell has pointed it at a file."""
    return output.parent in (Path("/dev"), Path("/dev/fd")) or (
        output.exists() and not output.is_file()
    )
