"""Choosing the folder that a run writes, and keeping other writers out of it."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from pydantic_core import to_jsonable_python

from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import PARTIAL_SUFFIX, remove_partial_writes, write_text
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import RECORD_FILE, Record, Run, RunSettings

DEFAULT_PARENT = Path("saved_models")
_LOCK_FILE = ".lock"
# A setting's name, its value in a folder, and its value here.
Comparison = tuple[str, Any, Any]


@dataclass(frozen=True)
class RunFolder:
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
                if is_new := not (folder / RECORD_FILE).exists():
                    write_text(folder / RECORD_FILE, self.record.model_dump_json(indent=2) + "\n")
            run = Run.open(folder)
            try:
                yield run
            except InputError:
                # A run that was refused before it trained anything does not keep the name.
                if is_new and not (run.model.has_progress or run.model.logs.exists()):
                    shutil.rmtree(run.model.folder, ignore_errors=True)
                    run.row_hashes.unlink(missing_ok=True)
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
            there = Run.open(folder).settings
        except InputError as error:
            return f"{folder} is in use. {error}"
        differences = [
            f"{name}: {theirs} there, {ours} here"
            for name, theirs, ours in _settings(there, self.record.settings, self.recipe)
            if theirs != ours
        ]
        return (
            "\n  ".join([f"{folder} holds a different run:", *differences]) if differences else None
        )


def _settings(there: RunSettings, here: RunSettings, recipe: Recipe) -> Iterator[Comparison]:
    # Format 1 has no digest of its encoder, and a finished run outlives the encoder's folder.
    unknown = [] if there.encoder_weights and here.encoder_weights else ["encoder_weights"]
    both = [each.model_dump(mode="json", exclude={"recipe", *unknown}) for each in (there, here)]
    # The rows' digests show whether a split column was used, and earlier formats had none.
    for columns in filter(None, (each["columns"] for each in both)):
        columns.pop("split", None)
    for name in both[0] | both[1]:
        yield name, both[0].get(name), both[1].get(name)
    yield from _recipe_settings(there.recipe, recipe)


def _recipe_settings(there: dict[str, Any], recipe: Recipe, path: str = "") -> Iterator[Comparison]:
    if there.get("kind") != recipe.kind:
        yield f"{path}kind", there.get("kind"), recipe.kind
        return
    for name, ours in recipe:
        # An older release's run lacks the newer fields, and behaves as their defaults do.
        theirs = there.get(name, type(recipe).model_fields[name].default)
        if name not in recipe.part_fields():
            yield f"{path}{name}", to_jsonable_python(theirs), to_jsonable_python(ours)
        elif isinstance(ours, Recipe):
            yield from _recipe_settings(theirs, ours, f"{path}{name}.")
        else:
            yield f"{path}{name}", len(theirs), len(ours)
            for number, (their_part, part) in enumerate(zip(theirs, ours, strict=False), start=1):
                yield from _recipe_settings(their_part, part, f"{path}{name}.{number}.")


def _is_free(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(
        path.name == _LOCK_FILE or path.suffix == PARTIAL_SUFFIX for path in folder.iterdir()
    )
