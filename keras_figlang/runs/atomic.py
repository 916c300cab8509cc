"""Writes that leave either the old content or the new, whenever the process dies."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_file(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once it is whole. `durable` also outlasts a power cut."""
    with _partial(path) as partial, partial.open("wb") as file:
        if path.exists():
            shutil.copymode(path, partial)
        yield file
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder that becomes `path`, which must be absent or empty, once it is whole."""
    if not path.exists():
        with _partial(path) as partial:
            partial.mkdir()
            yield partial
        return
    # An empty folder may be a mount or the shell's own, so it is filled, not replaced.
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", path) as inner:
        yield Path(inner)
        for part in sorted(Path(inner).iterdir(), key=Path.is_file):
            part.replace(path / part.name)


def make_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """A folder of a cache. Of processes that start together, one fills it and the others wait."""
    if not folder.exists():
        with filelock.FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic_folder(folder) as partial:
                    fill(partial)
    return folder


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def remove_partial_writes(folder: Path) -> None:
    """Delete what killed writers left. Only for a folder that no other process is writing."""
    for partial in list(folder.rglob(f".*{PARTIAL_SUFFIX}")):
        _remove(partial)


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
