"""Progress bars, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_HIDDEN = ContextVar("hidden", default=False)


def progress_bar(
    title: str, *, total: int | None, done: int = 0, unit: str = "row", delay: float = 0
) -> tqdm:
    """A bar that redraws seldom when it is going to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        unit=unit,
        delay=delay,
        mininterval=interval,
        maxinterval=2 * interval,
        smoothing=0.02,
        disable=_HIDDEN.get(),
    )


@contextmanager
def without_bars() -> Iterator[None]:
    """For a part of some work that has a bar of its own."""
    token = _HIDDEN.set(True)
    try:
        yield
    finally:
        _HIDDEN.reset(token)
