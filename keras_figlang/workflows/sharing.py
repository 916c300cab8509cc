"""Runs on the Hugging Face Hub. Only what prediction reads goes there, or is taken from there."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.recipes.choosing import require_runs_are_teachers
from keras_figlang.recipes.loading import load_heads, recipe_of
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.workflows.quantizing import require_whole, restore_models

# The `model_type` in an uploaded run's config.json, which also lists its files.
LIBRARY = "keras_figlang"
_SHARED_FILE = re.compile(
    r"(model/head-\d+/)?held_out\.npz|quantization/(stage\.json|statistics\.npz)|"
    r"(calibration|model)(/\w[\w.-]*)*/((stage|vocabulary|features)\.json|weights\.npz)"
)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


def upload(run: Run, repository: str, *, public: bool = False) -> str:
    """Returns the name that fetches this very commit."""
    import huggingface_hub as hub  # Slow to import.

    repository = repository.removeprefix("hf://")
    if not _HUB_NAME.fullmatch(repository) or "@" in repository:
        raise InputError(f"Name the repository as hf://owner/name, not {repository!r}.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _prepare(run, folder)
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        added = [
            hub.CommitOperationAdd(path.relative_to(folder).as_posix(), path) for path in files
        ]
        try:
            api = hub.HfApi()
            api.create_repo(repository, private=not public, exist_ok=True)
            # An earlier run's files may hold words of its rows.
            stale = set(filter(_SHARED_FILE.fullmatch, api.list_repo_files(repository)))
            stale -= {each.path_in_repo for each in added}
            changes: list[hub.CommitOperation] = [
                *added,
                *map(hub.CommitOperationDelete, sorted(stale)),
            ]
            commit = api.create_commit(repository, changes, commit_message="Upload a run")
        except (OSError, ValueError, hub.utils.httpx.HTTPError) as error:
            raise InputError(
                f"Could not upload to {repository}: {error}\n"
                "Check the name and the network, and run `hf auth login` with a write token."
            ) from error
    return f"hf://{repository}@{commit.oid}"


def fetch(files: ModelFiles, folder: Path) -> None:
    """Whoever uploaded the run may have changed it, so it is stripped again."""
    listed = files.json("config.json").get("files")
    if not isinstance(listed, list) or not all(_SHARED_FILE.fullmatch(str(n)) for n in listed):
        raise InputError(f"{files.name} lists files that are no part of an uploaded run.")
    run = Run.open(_required(files, RECORD_FILE).parent)
    _copy(run, {name: _required(files, name) for name in listed}, folder, origin=files.name)
    _require_plain_data(Run.open(folder))
    # A LiteRT file is a program, so it is made here from the weights.
    restore_models(Run.open(folder))


def _prepare(run: Run, folder: Path) -> None:
    run.model.manifest()
    require_whole(run)
    _require_plain_data(run)
    everything = {path.relative_to(run.folder).as_posix(): path for path in run.folder.rglob("*")}
    shared = {name: path for name, path in everything.items() if _SHARED_FILE.fullmatch(name)}
    _copy(run, shared, folder, origin=None)
    # It reads every weight, so a copy that lacks a file is never uploaded.
    load_heads(Run.open(folder).with_precision("float32")).predict([Example(0, "A trial")])
    config = {"model_type": LIBRARY, "files": sorted(shared)}
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    card = run.model_card.read_text("utf-8") if run.model_card.exists() else ""
    heading = f"---\nlibrary_name: {LIBRARY}\npipeline_tag: text-classification\n---\n"
    (folder / "README.md").write_text(heading + _without_paths(card, run), "utf-8")


def _copy(run: Run, files: Mapping[str, Path], folder: Path, origin: str | None) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    places: dict[str, Any] = dict.fromkeys(["data_file", "dev_file", "unlabelled_file"])
    record = run.record.model_copy(
        update=places | {"more_data_files": (), "is_local": False, "origin": origin}
    ).model_dump_json(indent=2)
    (folder / RECORD_FILE).write_text(_without_paths(record, run) + "\n", "utf-8")


def _without_paths(text: str, run: Run) -> str:
    """In a recipe's JSON, a teacher or an encoder that is a folder keeps only its last name."""

    def shortened(match: re.Match[str]) -> str:
        name = json.loads(match["value"])
        # A relative folder looks like a name on the Hub.
        may_be_local = "folder" in match["key"] or run.settings.encoder_weights
        is_on_hub = _HUB_NAME.fullmatch(name.removeprefix("hf://")) and not may_be_local
        return match["key"] + json.dumps(name if is_on_hub else Path(name).name or "folder")

    return re.sub(r'(?P<key>"(encoder|folder)": )(?P<value>"(\\.|[^"\\])*")', shortened, text)


def _require_plain_data(run: Run) -> None:
    """A run that would read another folder, or run a SavedModel, is not shared."""
    require_runs_are_teachers(recipe_of(run), run.name)
    if run.has_tf_hub_encoder:
        raise InputError(
            f"{run.name} has a TensorFlow Hub encoder, which is a program. Such a run is neither "
            "uploaded nor fetched."
        )


def _required(files: ModelFiles, name: str) -> Path:
    if path := files.find(name):
        return path
    raise files.lacks(name)
