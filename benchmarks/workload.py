"""What both sides are given, and how each reports back."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import stratified_sample, validation_rows
from keras_figlang.data.tasks.built_in import TASKS

TARGET = TASKS["reddit"].target
MAX_LENGTH = 128
TURNS = 2
BATCH_SIZE = 16


@dataclass(frozen=True)
class Workload:
    encoder: str
    threads: int
    # None is the whole training file.
    rows: int | None
    # The validation score at which the peer's whole run may stop.
    goal: float = 1.0

    def examples(self) -> list[Example]:
        examples = TASKS["reddit"].read("train")
        return stratified_sample(examples, self.rows or len(examples), seed=0)

    def split(self) -> tuple[list[Example], list[Example]]:
        """The rows that `figlang train` trains and validates on."""
        examples = self.examples()
        held_out = validation_rows(examples, seed=0)
        train = [example for row, example in enumerate(examples) if row not in held_out]
        return train, [examples[row] for row in sorted(held_out)]

    def measure(self, module: str, job: str, **environment: str) -> dict[str, Any]:
        return measure(module, job, json.dumps(asdict(self)), self.threads, **environment)


def measure(module: str, job: str, given: str, threads: int, **environment: str) -> dict[str, Any]:
    """One job in a process of its own, with a cold trunk cache."""
    print(f"Running {module}: {job}", file=sys.stderr)
    cores = sorted(os.sched_getaffinity(0))[:threads]
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{module}", "--job", job, given],
            env=os.environ | environment | {"FIGLANG_CACHE_DIR": cache},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            capture_output=True,
            text=True,
        )
        minutes = (time.perf_counter() - started) / 60
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout.splitlines()[-1]) | {"minutes": minutes}


def report(figures: dict[str, Any]) -> None:
    """A job's last line."""
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(figures | {"peak_gb": kilobytes * 1024 / 1e9}))


def serve(jobs: dict[str, Callable[[Workload], dict[str, float]]]) -> None:
    """Run the job that the command line names."""
    _, job, workload = sys.argv[1:]
    report(jobs[job](Workload(**json.loads(workload))))
