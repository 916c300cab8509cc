"""Starting TensorFlow: without its start-up messages, and with memory set up for it."""

import ctypes
import functools
import gc
import importlib
import os
import platform
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from keras_figlang.errors import InputError
from keras_figlang.runs.forks import forked_from

# Parameters of glibc's mallopt, from malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_REDIRECTING = threading.RLock()


def start_tensorflow() -> None:
    """Call it before any use."""
    if forked_from("tensorflow"):
        raise InputError(
            "This process was forked from one that had used TensorFlow, which would hang here. "
            "Start workers with multiprocessing.get_context('spawn'), or with joblib's default "
            "backend."
        )
    # A program that imported TensorFlow itself keeps its own messages and allocator.
    if "tensorflow" not in sys.modules:
        _reuse_freed_memory()
        if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
            _import_quietly()
    _grow_gpu_memory()


@functools.cache
def _grow_gpu_memory() -> None:
    """TensorFlow would otherwise take all of each GPU's memory, at its first operation."""
    import tensorflow as tf

    for gpu in tf.config.list_physical_devices("GPU"):
        # Too late if the user's program has used a device, and needless if it has set a limit.
        with suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)


def _reuse_freed_memory() -> None:
    """glibc returns large blocks to the system, so each step would fault its tensors in anew."""
    if _HAS_GLIBC:
        for parameter, value in {_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}.items():
            ctypes.CDLL(None).mallopt(parameter, value)


def release_memory() -> None:
    """Between stages. Networks hold themselves alive through cycles, and glibc keeps the gaps."""
    gc.collect()
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def _import_quietly() -> None:
    # These two would import Keras, which takes a second, and which int8 prediction does without.
    with quietly(), _postponed("keras.src.optimizers"), _postponed("tensorflow_text.python.keras"):
        importlib.import_module("tensorflow").get_logger().setLevel("ERROR")
        importlib.import_module("absl.logging").set_verbosity("error")
        importlib.import_module("tensorflow_text")


@contextmanager
def _postponed(name: str) -> Iterator[None]:
    """Whoever imports the module meanwhile gets a stand-in, which imports it on first use."""
    stand_in = ModuleType(name)

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def attribute(wanted: str) -> Any:
        if wanted.startswith("__"):
            raise AttributeError(wanted)
        withdraw()
        return getattr(importlib.import_module(name), wanted)

    vars(stand_in)["__getattr__"] = attribute
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()


@contextmanager
def quietly() -> Iterator[None]:
    """Holds back what C++ code writes to standard error, whatever the log level."""
    with _REDIRECTING, tempfile.TemporaryFile() as noise:
        sys.stderr.flush()
        standard_error = os.dup(2)
        os.dup2(noise.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
