"""Running the programs in `converters/`, and caching what they write.

Each runs once for an encoder, in a process of its own: PyTorch and TensorFlow are then never loaded
together, and TensorFlow is not started before the devices are chosen.
"""

import hashlib
import logging
import subprocess
import sys
from pathlib import Path

from keras_figlang.data.locations import cache_folder
from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import make_once

log = logging.getLogger(__name__)

# A TensorFlow Hub encoder's folder, in the cache and in a run.
SAVED_MODEL = "hub_encoder"


def conversion(converter: str, source: str) -> Path:
    """Where in the cache the module `converter` puts a file, folder or address as it is now."""
    local = Path(source).expanduser()
    files = sorted(local.rglob("*")) if local.is_dir() else [local]
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file()]
    key = hashlib.sha256(f"{_absolute(source)} {stamps}".encode()).hexdigest()[:16]
    return cache_folder() / "encoders" / f"{converter}-{key}"


def converted(converter: str, source: str) -> Path:
    folder = conversion(converter, source)

    def convert(partial: Path) -> None:
        absolute = _absolute(source)
        log.info("Converting %s, once, into %s", absolute, folder)
        module = f"{__package__}.converters.{converter}"
        command = [sys.executable, "-m", module, absolute, str(partial)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            *_, cause = ["", *result.stderr.strip().splitlines()]
            raise InputError(f"Cannot load the encoder {absolute}: {cause[:500]}")

    return make_once(folder, convert)


def _absolute(source: str) -> str:
    local = Path(source).expanduser()
    return str(local.absolute()) if local.exists() else source
