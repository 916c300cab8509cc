"""Running one of our commands in a process of its own, which frees its memory and devices."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from keras_figlang.errors import InputError


def run_command(
    arguments: Sequence[str],
    tick: Callable[[float], object] = lambda _: None,
    *,
    on_cpu: bool = False,
) -> None:
    """`tick` gets the seconds so far, now and then, and at the end."""
    command, started = [sys.executable, "-m", "keras_figlang", *arguments], time.monotonic()
    # A closed terminal must not leave it running untimed. Under nohup, both go on.
    hang_up = signal.getsignal(signal.SIGHUP)
    if hang_up is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""} if on_cpu else None
    # In a session of its own, so that Ctrl-C reaches it once, from here, and it saves its step.
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, start_new_session=True, env=environment
    ) as child:
        try:
            while child.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(timeout=10)
                tick(time.monotonic() - started)
        finally:
            child.terminate()
            child.wait()
            signal.signal(signal.SIGHUP, hang_up)
            tick(time.monotonic() - started)
    if child.returncode < 0:
        advice = " If memory ran out, try --accumulate 4." * (child.returncode == -signal.SIGKILL)
        raise InputError(f"figlang {arguments[0]} was ended by signal {-child.returncode}.{advice}")
    if child.returncode:
        raise InputError(f"figlang {arguments[0]} did not finish; see above.")
