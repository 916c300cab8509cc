"""What a forked process has inherited. Thread pools come along, but not their threads."""

import os
import sys

import threadpoolctl

_running_at_fork: set[str] = set()


def forked_from(*libraries: str) -> bool:
    """Whether this process was forked from one that had started any of the libraries."""
    return not _running_at_fork.isdisjoint(libraries)


def keep_openmp_from_hanging() -> None:
    """After a fork it would wait for ever for its threads, unless it is to use none."""
    if forked_from("xgboost", "lightgbm", "sklearn"):
        threadpoolctl.threadpool_limits(1, "openmp")


def _note_libraries() -> None:
    _running_at_fork.update(sys.modules)
    # Importing TensorFlow starts no threads; its first operation does.
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    if not getattr(context, "_initialized", False):
        _running_at_fork.discard("tensorflow")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_libraries)
