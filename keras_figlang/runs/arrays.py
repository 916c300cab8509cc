"""Named arrays in a NumPy archive: checksummed, free of pickle, one array in memory at a time."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from keras_figlang.runs.atomic import atomic_file
from keras_figlang.runs.stage import damaged


def write_arrays(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise damaged(path) from error


def cached_outputs(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A model's outputs, computed once and kept at `path`."""
    if not path.exists():
        write_arrays(path, [("outputs", compute())])
    with open_arrays(path) as arrays:
        return arrays["outputs"]


def require_intact(path: Path) -> None:
    """Reading checks each array against its checksum."""
    with open_arrays(path) as arrays:
        for name in arrays:
            arrays[name]
