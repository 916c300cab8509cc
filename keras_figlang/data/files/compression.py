"""Compressed files, unpacked as they are read."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, BinaryIO

from keras_figlang.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUFFIXES = (".gz", ".zst", ".bz2", ".xz", ".zip")
# Posts shrink to about a tenth. A file may unpack to this many times its size, or to the floor.
MAX_RATIO = 200
FLOOR_BYTES = 30_000_000
# Reddit's dumps were packed with a window of 2 GB.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd|P\*M\x18": lambda file: zstd.open(file, options=_LONG_WINDOW),
}
_FAILURES = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


class Unpacked(io.BufferedIOBase):
    """`packed` tells how many bytes of the file have been used so far."""

    def __init__(self, file: Any, packed: Callable[[], int], name: str) -> None:
        self._file, self._packed, self._name, self._size = file, packed, name, 0

    def read1(self, size: int = -1) -> bytes:
        with _unpacking(self._name):
            block = self._file.read(size)
        self._size += len(block)
        if self._size > max(FLOOR_BYTES, MAX_RATIO * self._packed()):
            raise InputError(
                f"{self._name} unpacks to more than {MAX_RATIO} times its size. If you trust it, "
                "unpack it first."
            )
        return block


def opener_for(head: bytes) -> Callable[[Any], Any] | None:
    return next((opener for mark, opener in _OPENERS.items() if re.match(mark, head)), None)


def only_member(file: BinaryIO, name: str) -> tuple[Unpacked, PurePath] | None:
    """The one file in a zip archive, and its name. None if the archive is a workbook."""
    with _unpacking(name):
        archive = zipfile.ZipFile(file)
        names = archive.namelist()
        if "[Content_Types].xml" in names:
            return None
        if "mimetype" in names:
            raise InputError(f"{name} is an OpenDocument file. Save it as xlsx or CSV first.")
        # macOS adds hidden files of its own.
        files = [each for each in names if not re.search(r"/$|(^|/)\.[^/]*$", each)]
        if len(files) != 1:
            raise InputError(f"{name} holds {len(files)} files. Unpack it, and name one.")
        try:
            member = archive.open(files[0])
        except RuntimeError as error:
            raise InputError(
                f"{name} has a password, or a rare kind of compression. Unpack it first."
            ) from error
    return Unpacked(member, file.tell, name), PurePath(files[0])


def without_suffix(path: PurePath) -> PurePath:
    """The name of the file inside."""
    return path.with_suffix("") if path.suffix.casefold() in SUFFIXES else path


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Get it again.") from error
