"""Choosing the folder that a run writes, and keeping other writers out of it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import PARTIAL_SUFFIX, remove_partial_writes, write_text
from keras_figlang.runs.run import RECORD_FILE, Record, Run, Settings

_LOCK_FILE = ".lock"


def default_folder(first_choice: Path, settings: Settings) -> Path:
    """The folder of this same run if it has one, else the first free one of name, name-2, ..."""
    for folder in [first_choice, *sorted(first_choice.parent.glob(f"{first_choice.name}-[0-9]*"))]:
        if not _is_free(folder) and _objection(folder, settings) is None:
            return folder
    numbered = (first_choice.with_name(f"{first_choice.name}-{n}") for n in itertools.count(2))
    return next(filter(_is_free, itertools.chain([first_choice], numbered)))


def check_folder(folder: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but this same run."""
    if objection := _objection(folder, settings):
        raise InputError(f"{objection}\nChoose another --out, or leave it out for a new folder.")


@contextmanager
def claim(folder: Path, record: Record) -> Iterator[Run]:
    """Hold the folder for writing. The system drops the lock if the process dies."""
    check_folder(folder, record.settings)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"Another process is training in {folder}. Wait for it, or choose another --out."
        ) from error
    try:
        # Again, since another run may have come and gone before the lock was ours.
        check_folder(folder, record.settings)
        remove_partial_writes(folder)
        if not (folder / RECORD_FILE).exists():
            write_text(folder / RECORD_FILE, record.model_dump_json(indent=2) + "\n")
        try:
            yield Run.open(folder)
        except InputError:
            # A run that was refused before it made anything does not keep the name.
            if {path.name for path in folder.iterdir()} <= {RECORD_FILE, _LOCK_FILE}:
                (folder / RECORD_FILE).unlink()
            raise
    finally:
        lock.release()


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (
        folder.is_dir()
        and all(
            path.name == _LOCK_FILE or path.suffix == PARTIAL_SUFFIX for path in folder.iterdir()
        )
    )


def _objection(folder: Path, settings: Settings) -> str | None:
    if _is_free(folder):
        return None
    try:
        differences = Run.open(folder).settings.differences(settings)
    except InputError as error:
        return f"{folder} is in use. {error}"
    return "\n  ".join([f"{folder} holds a different run:", *differences]) if differences else None
