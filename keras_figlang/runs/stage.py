"""One step of a run, with a folder of its own."""

import functools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import write_text

WEIGHTS_FILE = "weights.npz"


@dataclass(frozen=True)
class Stage:
    """A stage is finished once its manifest is in place; until then it may be resumed."""

    folder: Path
    logs: Path
    # The stages that this one is inside, outermost first, and then its own name.
    path: tuple[str, ...] = ()

    def child(self, name: str) -> "Stage":
        return Stage(self.folder / name, self.logs / name, (*self.path, name))

    @property
    def root(self) -> "Stage":
        """The outermost stage, whose folder also holds what several stages share."""
        if not self.path:
            return self
        depth = len(self.path) - 1
        return Stage(self.folder.parents[depth], self.logs.parents[depth])

    @property
    def scratch(self) -> Path:
        """For what only an unfinished stage needs, such as optimizer state."""
        return self.folder / "scratch"

    @property
    def finished(self) -> bool:
        return self._manifest_path.is_file()

    @property
    def has_progress(self) -> bool:
        return self.finished or len(self.finished_stages()) > 1

    def finished_stages(self) -> list["Stage"]:
        """This one, whether or not it is finished, and the finished ones inside it."""
        inside = sorted(self.folder.glob(f"*/**/{self._manifest_path.name}"))
        names = (path.parent.relative_to(self.folder).parts for path in inside)
        return [self, *(functools.reduce(Stage.child, path, self) for path in names)]

    def finish(self, manifest: dict[str, Any]) -> None:
        write_text(self._manifest_path, json.dumps(manifest, indent=2) + "\n")
        self.discard_scratch()

    def discard_scratch(self) -> None:
        """Also that of the stages inside, where a kill may have left some."""
        for folder in list(self.folder.rglob(self.scratch.name)):
            shutil.rmtree(folder, ignore_errors=True)

    def discard_weights(self) -> None:
        """For a stage whose model has done its work. Its record stays."""
        for path in list(self.folder.rglob(WEIGHTS_FILE)):
            path.unlink()

    def manifest(self) -> dict[str, Any]:
        if not self.finished:
            raise InputError(
                f"{self.root.folder.parent} has not finished training. "
                "Run its command again to resume."
            )
        return read_json(self._manifest_path)

    def entry(self, name: str) -> Any:
        manifest = self.manifest()
        if not isinstance(manifest, dict) or name not in manifest:
            raise damaged(self._manifest_path)
        return manifest[name]

    @property
    def _manifest_path(self) -> Path:
        return self.folder / "stage.json"


def read_json(path: Path) -> Any:
    """Read a file of a run."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Copy the run again, or train a new one.")
