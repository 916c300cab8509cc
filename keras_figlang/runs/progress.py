"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress_bar(
    title: str, *, total: int, done: int = 0, unit: str = "row", delay: float = 0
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
    )
