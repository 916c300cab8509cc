"""What both sides are given, and how each reports back."""

import json
import resource
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import stratified_sample, validation_rows
from keras_figlang.data.tasks.built_in import TASKS

TARGET = TASKS["reddit"].target
MAX_LENGTH = 128
TURNS = 2
# For all but the Trainer at its defaults, which takes 8.
BATCH_SIZE = 16


@dataclass(frozen=True)
class Workload:
    encoder: str
    threads: int
    # None is the whole training file.
    rows: int | None

    def examples(self) -> list[Example]:
        examples = TASKS["reddit"].read("train")
        return stratified_sample(examples, self.rows or len(examples), seed=0)

    def split(self) -> tuple[list[Example], list[Example]]:
        """The rows that `figlang train` trains and validates on."""
        examples = self.examples()
        held_out = validation_rows(examples, seed=0)
        train = [example for row, example in enumerate(examples) if row not in held_out]
        return train, [examples[row] for row in sorted(held_out)]

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def serve(jobs: dict[str, Callable[[Workload], dict[str, float]]]) -> None:
    """Run the job that the command line names, and print its figures as the last line."""
    job, workload = sys.argv[1:]
    figures = jobs[job](Workload(**json.loads(workload)))
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(figures | {"peak_gb": kilobytes * 1024 / 1e9}))
