"""Time and peak memory of each feature through each interface, on few rows and on many.

Every figure is that of a whole process. The rows are debate-forum posts, which nothing is tuned to.
"""

import argparse
import itertools
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.general import debates
from keras_figlang.data.files.delimited import format_rows

FEW = 40
TEXT = "Oh great, another meeting that could have been an email, and on a Friday evening too"
_PYTHON = """
import sys, pandas, keras_figlang
model, posts = keras_figlang.load(sys.argv[1]), pandas.read_csv(sys.argv[2])
"""
_SAVED_MODEL = """
import csv, sys, tensorflow as tf, tensorflow_text
texts = [row["text"] for row in csv.DictReader(open(sys.argv[2], encoding="utf-8"))]
tf.saved_model.load(sys.argv[1] + "/saved_model").signatures["without_context"](tf.constant(texts))
"""
# Each feature's command, and its call in Python. Those with POSTS are timed at both sizes.
FEATURES = {
    "predict": ("predict RUN POSTS --output out.csv", "model.predict(posts)"),
    "evaluate": ("evaluate RUN --data POSTS --report out.html", "model.evaluate(posts)"),
    "suggest": (
        "suggest RUN POSTS --count 10 --output out.csv",
        "model.suggest(posts[['text']], 10)",
    ),
    "audit": ("audit RUN --data POSTS", "model.audit(posts)"),
    "train linear": (
        "train --data POSTS --recipe linear --out out",
        "keras_figlang.train(posts, recipe='linear', out='out')",
    ),
    "explain": (f"explain RUN --text {shlex.quote(TEXT)}", f"model.explain({TEXT!r})"),
    "tune": ("tune RUN --threshold 0.7 --out out", None),
    "export saved-model": ("export RUN --out out", None),
    "export keras": ("export RUN --out out.keras", None),
    "export litert": ("export RUN --out out.tflite", None),
}


def write_posts(path: Path, count: int, *, labelled: bool) -> None:
    """Once the posts run out, they repeat with a number in front."""
    posts = debates(0) + debates(1)
    random.Random(0).shuffle(posts)
    rows = (
        [f"{n} " * (n >= len(posts)) + row.response, row.label if labelled else ""]
        for n, row in zip(range(count), itertools.cycle(posts))
    )
    path.write_text(format_rows([["text", "label"], *rows]), "utf-8")


def timed(*arguments: object) -> str:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as messages:
        started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            messages.seek(0)
            print(messages.read()[-400:], file=sys.stderr)
    return "failed" if status else f"{seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def time_feature(name: str, run: Path, folder: Path, sizes: list[int]) -> None:
    command, call = FEATURES[name]
    cells: dict[str, list[str]] = {}
    for size in sizes if "POSTS" in command else sizes[:1]:
        write_posts(posts := folder / "posts.csv", size, labelled=name != "suggest")
        given = {"RUN": run, "POSTS": posts}
        programs = {
            "Command": ["-m", "keras_figlang", *(given.get(w, w) for w in shlex.split(command))]
        }
        if call:
            programs["Python"] = ["-c", _PYTHON + call, run, posts]
        if name == "predict" and (run / "saved_model").exists():
            programs["SavedModel"] = ["-c", _SAVED_MODEL, run, posts]
        for interface, program in programs.items():
            cells.setdefault(interface, []).append(timed(*program))
    for interface, (few, *many) in cells.items():
        print(f"| {name} | {interface} | {few} | {''.join(many)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="with the labels SARCASM and NOT_SARCASM")
    parser.add_argument("--rows", type=int, default=2000, help="how many are many")
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    options = parser.parse_args()
    print(f"| Feature | Interface | {FEW} rows | {options.rows:,} rows |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            time_feature(name, options.run.resolve(), Path(folder), [FEW, options.rows])


if __name__ == "__main__":
    main()
