"""Time and memory of a whole run at Reddit's rows and at ten times as many."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.workload import Workload
from keras_figlang.data.tasks.built_in import TASKS

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def write_copies(folder: Path, copies: int) -> int:
    """The training file `copies` times, each text marked so that no copy is in the cache."""
    rows = [
        {
            "label": example.label,
            "response": f"{copy} {example.response}",
            "context": [f"{copy} {turn}" for turn in example.context],
        }
        for example in TASKS["reddit"].read("train")
        for copy in range(copies)
    ]
    path = folder / "sarcasm_detection_shared_task_reddit_training.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return len(rows)


def main() -> None:
    workload = Workload(ENCODER, len(os.sched_getaffinity(0)), rows=None)
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            rows = write_copies(Path(folder), copies)
            figures = workload.measure("ours", "small_run", FIGLANG_DATA_DIR=folder)
        print(f"{rows} rows: {figures['minutes']:.1f} min, {figures['peak_gb']:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
