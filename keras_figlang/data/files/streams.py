"""Bytes whose start can be looked at before they are read, from a file or a pipe."""

import io
import select
import time
from typing import Any

# What the format and the encoding are judged by.
HEAD_BYTES = 32_000_000
_BLOCK_BYTES = 2**16
# How long a pipe has to send its head, and how long a gap makes a pause.
_HEAD_SECONDS = 0.2
_PAUSE_SECONDS = 0.01


class Stream(io.RawIOBase):
    """Reads `file` from its first byte, though its `head` has been taken already."""

    def __init__(self, file: Any) -> None:
        self._file, self._is_pipe, self._ended = file, _is_pipe(file), False
        self.head = self._read_head()
        self.is_whole = self._ended
        self.taken, self.delivered = len(self.head), 0
        self._held, self._at, self._last_line = b"", 0, -1
        self._hold(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._at == len(self._held) and not self._ended:
            self._hold(self._read())
            self.taken += len(self._held)
        end = min(self._at + len(buffer), len(self._held))
        if self._is_pipe and self._at < self._last_line < end:
            # So that the buffers above hold no whole line that `is_paused` cannot see.
            end = self._last_line
        size = end - self._at
        buffer[:size] = self._held[self._at : end]
        self._at, self.delivered = end, self.delivered + size
        return size

    def is_paused(self) -> bool:
        """Whether the next line of a pipe has yet to come."""
        if not self._is_pipe or self._ended or self._at <= self._last_line:
            return False
        return not self._is_ready(_PAUSE_SECONDS)

    def _read_head(self) -> bytes:
        blocks = [self._read()]
        size, deadline = len(blocks[0]), time.monotonic() + _HEAD_SECONDS
        has_line = False
        while size < HEAD_BYTES and not self._ended:
            has_line = has_line or b"\n" in blocks[-1].lstrip()
            if self._is_pipe and has_line and not self._is_ready(deadline - time.monotonic()):
                break
            blocks.append(self._read())
            size += len(blocks[-1])
        return b"".join(blocks)

    def _read(self) -> bytes:
        block = self._file.read1(_BLOCK_BYTES)
        self._ended = not block
        return block

    def _hold(self, block: bytes) -> None:
        self._held, self._at = block, 0
        # Where its last whole line that is not blank begins.
        lines = block[: block.rfind(b"\n") + 1].rstrip() if self._is_pipe else b""
        self._last_line = lines.rfind(b"\n") + 1 if lines else -1

    def _is_ready(self, seconds: float) -> bool:
        return bool(select.select([self._file], [], [], max(seconds, 0))[0])


def _is_pipe(file: Any) -> bool:
    try:
        return file.fileno() >= 0 and (file.isatty() or not file.seekable())
    except OSError:
        return False
