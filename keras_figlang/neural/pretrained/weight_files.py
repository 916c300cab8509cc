"""A checkpoint's tensors, from one file or from shards."""

import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.conversion import conversion, converted
from keras_figlang.neural.pretrained.model_files import ModelFiles


class WeightFiles:
    def __init__(self, files: ModelFiles, usual_spelling: Callable[[str], str]) -> None:
        self._model = files.name
        paths = _shards(files, "model.safetensors") or [
            _from_pickle(files, path) for path in _shards(files, "pytorch_model.bin")
        ]
        if not paths:
            raise files.lacks("model.safetensors or pytorch_model.bin")
        self._stored = {
            usual_spelling(name): (path, name) for path in paths for name in _names(path)
        }

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def tensor(self, name: str) -> np.ndarray:
        """In float32, however it is stored."""
        import ml_dtypes  # noqa: F401  Gives NumPy bfloat16, and is slow to import.

        if name not in self:
            raise InputError(f"{self._model} has no weight named {name}.")
        path, stored_name = self._stored[name]
        # Opened for each weight, so that the mapped file does not add to peak memory.
        with safe_open(path, "np") as file:
            return file.get_tensor(stored_name).astype(np.float32, copy=False)


def _shards(files: ModelFiles, whole: str) -> list[Path]:
    """The file `whole`, or else those that its index lists."""
    if path := files.find(whole):
        return [path]
    index = files.json(f"{whole}.index.json").get("weight_map", {})
    if not isinstance(index, dict) or (not index and files.find(f"{whole}.index.json")):
        raise InputError(f"The {whole}.index.json of {files.name} is damaged. Fetch it again.")
    paths = []
    for name in sorted({Path(str(name)).name for name in index.values()}):
        if (path := files.find(name)) is None:
            raise files.lacks(name)
        paths.append(path)
    return paths


def _names(path: Path) -> list[str]:
    try:
        with safe_open(path, "np") as file:
            return file.keys()
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and fetch it again.") from error


def _from_pickle(files: ModelFiles, path: Path) -> Path:
    if not (conversion("pytorch", str(path)).exists() or importlib.util.find_spec("torch")):
        raise InputError(
            f"{files.name} has only pytorch_model.bin, which needs PyTorch to convert it once. "
            "Run pip install torch, or install this package's torch extra."
        )
    return converted("pytorch", str(path)) / "model.safetensors"
