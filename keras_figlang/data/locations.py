"""Where files that outlive a run are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """The user's cache: downloaded data sets and frozen-trunk states."""
    folder = os.environ.get("FIGLANG_CACHE_DIR") or platformdirs.user_cache_dir("keras_figlang")
    return Path(folder).expanduser()
