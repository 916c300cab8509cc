"""Time and peak memory of prediction, on Reddit's test rows with an ever-growing vocabulary."""

import argparse
import hashlib
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.runtime.startup import start_tensorflow

_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def growing_rows(count: int) -> Iterator[Example]:
    """Each ends in two words that no earlier row has."""
    for number, row in zip(range(count), itertools.cycle(TASKS["reddit"].read("test"))):
        letters = hashlib.sha256(str(number).encode()).hexdigest().translate(_LETTERS)
        yield replace(row, id=number, response=f"{row.response} {letters[:8]} {letters[8:16]}")


def time_command(run: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        posts, output = Path(folder, "posts.jsonl"), Path(folder, "out.csv")
        with posts.open("w") as file:
            for row in growing_rows(count):
                print(json.dumps({"text": row.response, "context": row.context}), file=file)
        started = time.perf_counter()
        command = [sys.executable, "-m", "keras_figlang", "predict", run, posts, "--output", output]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - started
        with output.open() as file:
            assert status == 0 and sum(1 for _ in file) == count + 1
    print(f"{run}, {count:,} rows: {seconds:.0f} s, {count / seconds:.0f} rows/s, {_peak(usage)}")


def watch_tokenizer(counts: list[int]) -> None:
    """RoBERTa's, on the responses alone: a whole encoder would take hours over a million rows."""
    start_tensorflow()
    import tensorflow as tf

    from keras_figlang.neural.pretrained.checkpoint import Pretrained
    from keras_figlang.neural.text.tokenizers import build_tokenizer

    tokenizer = build_tokenizer(Pretrained("FacebookAI/roberta-base").vocabulary)
    tokenize = tf.function(tokenizer, [tf.TensorSpec([None], tf.string)], autograph=False)
    texts, done = (row.response for row in growing_rows(max(counts))), 0
    while batch := list(itertools.islice(texts, 1000)):
        tokenize(tf.constant(batch))
        if (done := done + len(batch)) in counts:
            print(f"BPE, {done:,} texts: {_peak(resource.getrusage(resource.RUSAGE_SELF))}")


def _peak(usage: resource.struct_rusage) -> str:
    return f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="without one, the BPE tokenizer alone")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    if options.run is None:
        watch_tokenizer(options.rows)
    for count in options.rows if options.run else ():
        time_command(options.run, count)


if __name__ == "__main__":
    main()
