"""Files that a user asks a command to write."""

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
    if not output.resolve().parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.exists() and any(
        source and source.exists() and output.samefile(source) for source in inputs
    ):
        raise InputError(f"{output} is also an input. Name another file.")
    if run and run.owns(output):
        raise InputError(f"{output} is part of the run. Name another file.")


def write_output(output: Path, text: str) -> None:
    """Replace a file atomically. A link is followed, and a pipe or device is written in place."""
    if output.exists() and not output.is_file():
        output.write_text(text, "utf-8")
    else:
        write_text(output.resolve(), text)
