"""The disk cache of frozen-trunk states, which all runs share.

Each entry is one file, named by its key, written atomically and checksummed. So runs need no lock,
and an entry that is damaged, or that another run removes, is simply computed again.
"""

import math
import os
import shutil
import time
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from keras_figlang.data.locations import cache_folder
from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import atomic_file

DEFAULT_LIMIT_GB = 20.0
CHECKSUM_BYTES = 4
# Disk space that the cache leaves for checkpoints and models.
_SPARE_BYTES = 3e9
# Other processes add and remove entries too, so the room left is measured again this often.
_MEASURE_SECONDS = 30


class StateCache:
    def __init__(self) -> None:
        self.folder = cache_folder() / "states"
        self.limit = _limit_in_bytes()
        self._room, self._measured_at = 0.0, -math.inf

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        with suppress(OSError):
            stored = path.read_bytes()
            content = stored[CHECKSUM_BYTES:]
            if stored[:CHECKSUM_BYTES] == _checksum(key, content):
                return content
            path.unlink()
            self._room += len(stored)
        return None

    def put(self, key: str, content: bytes) -> bool:
        """Store an entry if the limit and the disk allow, and say whether they did."""
        size = CHECKSUM_BYTES + len(content)
        try:
            if time.monotonic() - self._measured_at > _MEASURE_SECONDS:
                self._measure_room()
            if size > self._room:
                return False
            self._create_folder()
            with atomic_file(self._path(key), durable=False) as file:
                file.write(_checksum(key, content) + content)
        except OSError:
            return False
        self._room -= size
        return True

    def make_room(self, size: int, *, keep: Collection[str] = ()) -> None:
        """Free `size` bytes under the limit, removing the entries that were wanted longest ago."""
        for key in keep:
            with suppress(OSError):
                os.utime(self._path(key))
        entries = self._entries()
        used = sum(status.st_size for status in entries.values())
        for path in sorted(entries, key=lambda path: entries[path].st_mtime):
            if used + (0 if path.name in keep else size) <= self.limit:
                break
            with suppress(OSError):
                path.unlink()
                used -= entries[path].st_size
        self._measured_at = -math.inf

    def usage(self) -> tuple[int, int]:
        """The number of entries, and their bytes."""
        entries = self._entries()
        return len(entries), sum(status.st_size for status in entries.values())

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _measure_room(self) -> None:
        self._create_folder()
        free = shutil.disk_usage(self.folder).free
        self._room = min(self.limit - self.usage()[1], free - _SPARE_BYTES)
        self._measured_at = time.monotonic()

    def _create_folder(self) -> None:
        # Private, since states give away much of the text that they came from.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _entries(self) -> dict[Path, os.stat_result]:
        entries = {}
        # Unlike glob, walk passes over a folder that another process has just removed.
        for folder, _, names in os.walk(self.folder):
            for path in map(Path(folder).joinpath, names):
                with suppress(OSError):
                    entries[path] = path.stat()
        return entries


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(CHECKSUM_BYTES)


def _limit_in_bytes() -> int:
    typed = os.environ.get("FIGLANG_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(typed) < math.inf:
            return int(float(typed) * 1e9)
    raise InputError(f"FIGLANG_CACHE_GB must be a number of gigabytes, not {typed!r}.")
