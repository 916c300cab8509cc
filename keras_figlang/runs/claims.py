"""Choosing the folder that a run writes, and keeping other writers out of it."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import filelock

from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import PARTIAL_SUFFIX, remove_partial_writes, write_text
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import RECORD_FILE, Record, Run

DEFAULT_PARENT = Path("saved_models")
_LOCK_FILE = ".lock"


@dataclass(frozen=True)
class Claim:
    """A run's wish for the folder `out`, or with None for a default one."""

    record: Record
    recipe: Recipe
    out: Path | None

    def folder(self) -> Path:
        """Where the run would go now: a folder that is free, or that holds this same run."""
        if self.out:
            self._require_available(self.out)
            return self.out
        name = f"{self.record.settings.task}-{self.recipe.short_name}"
        for folder in [DEFAULT_PARENT / name, *sorted(DEFAULT_PARENT.glob(f"{name}-[0-9]*"))]:
            if not _is_free(folder) and self._objection(folder) is None:
                return folder
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        return next(filter(_is_free, map(DEFAULT_PARENT.joinpath, names)))

    @contextmanager
    def hold(self) -> Iterator[Run]:
        """Take the folder for writing. The system drops the lock if the process dies."""
        with ExitStack() as held:
            # Runs that start together take their default names one at a time.
            with nullcontext() if self.out else filelock.FileLock(DEFAULT_PARENT / _LOCK_FILE):
                folder = self.folder()
                self._lock(folder, held)
                # Again, since another run may have come and gone before the lock was ours.
                self._require_available(folder)
                remove_partial_writes(folder)
                if not (folder / RECORD_FILE).exists():
                    write_text(folder / RECORD_FILE, self.record.model_dump_json(indent=2) + "\n")
            try:
                yield Run.open(folder)
            except InputError:
                # A run that was refused before it made anything does not keep the name.
                if {path.name for path in folder.iterdir()} <= {RECORD_FILE, _LOCK_FILE}:
                    (folder / RECORD_FILE).unlink()
                raise

    def _lock(self, folder: Path, held: ExitStack) -> None:
        try:
            held.enter_context(filelock.FileLock(folder / _LOCK_FILE, timeout=0))
        except filelock.Timeout as error:
            raise InputError(
                f"Another process is training in {folder}. Wait for it, or choose another --out."
            ) from error

    def _require_available(self, folder: Path) -> None:
        if objection := self._objection(folder):
            raise InputError(
                f"{objection}\nChoose another --out, or leave it out for a new folder."
            )

    def _objection(self, folder: Path) -> str | None:
        if _is_free(folder):
            return None
        try:
            there = Run.open(folder).settings.flat()
        except InputError as error:
            return f"{folder} is in use. {error}"
        here = self.record.settings.flat()
        if there.get("kind") == here["kind"]:
            # An older release's run lacks the newer fields, and behaves as their defaults do.
            there = {
                name: field.default for name, field in type(self.recipe).model_fields.items()
            } | there
        differences = [
            f"{name}: {there[name]} there, {value} here"
            for name, value in here.items()
            if there.get(name, value) != value
        ]
        return (
            "\n  ".join([f"{folder} holds a different run:", *differences]) if differences else None
        )


def _is_free(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(
        path.name == _LOCK_FILE or path.suffix == PARTIAL_SUFFIX for path in folder.iterdir()
    )
