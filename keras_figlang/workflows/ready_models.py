"""Whatever stands for a RUN: a folder, an uploaded run, or a Hugging Face classifier."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from keras_figlang.data.locations import cache_folder
from keras_figlang.neural.pretrained.model_files import ModelFiles, local_weights_digest
from keras_figlang.runs.atomic import atomic_folder, make_once
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.version import __version__
from keras_figlang.workflows import sharing
from keras_figlang.workflows.classifiers import convert_classifier

# `Path` turns the two slashes into one.
_ON_HUB = re.compile("hf://?", re.IGNORECASE)


def open_run(
    name: str | os.PathLike[str],
    labels: Mapping[str, object] | None = None,
    column: str | None = None,
) -> Run:
    """`column` picks one of its heads, and `labels` gives some of its labels other names."""
    typed, folder = os.fspath(name), Path(name).expanduser()
    if prefix := _ON_HUB.match(typed):
        folder = _cached(ModelFiles(f"hf://{typed[prefix.end() :]}"))
    elif (folder / "config.json").is_file() and not (folder / RECORD_FILE).exists():
        folder = _cached(ModelFiles(str(folder.resolve())))
    return Run.open(folder).narrowed(column, labels)


def folder_of(run: Run) -> Path:
    """One that opens as `run`. For a view, that is a record in the cache, beside links."""
    if not run.is_view:
        return run.folder
    source, record = run.folder.resolve(), run.record.model_dump_json()
    key = hashlib.sha256(f"{source} {record} {run.digest()}".encode()).hexdigest()
    folder = cache_folder() / "models" / key[:16] / source.name
    if not folder.exists():
        with atomic_folder(folder) as partial:
            (partial / RECORD_FILE).write_text(record, "utf-8")
            for path in source.iterdir():
                if path.name != RECORD_FILE:
                    (partial / path.name).symlink_to(path)
    return folder


def _cached(files: ModelFiles) -> Path:
    """A run folder in the cache, made once for each version of the model."""
    config = files.json("config.json")
    version = files.commit or local_weights_digest([files.name])
    key = hashlib.sha256(f"{files.name} {version} {config} {__version__}".encode()).hexdigest()
    short_name = re.sub(r"[^\w-]+", "-", Path(files.name.partition("@")[0]).name)
    folder = cache_folder() / "models" / key[:16] / short_name
    write = sharing.fetch if config.get("model_type") == sharing.LIBRARY else convert_classifier
    return make_once(folder, lambda partial: write(files, partial))
