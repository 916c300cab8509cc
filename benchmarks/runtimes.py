"""Prediction against the fastest peers that pass the same check as ours, with a run's own weights.

Each setting of each peer is tried once. Then ours and each peer's best take turns, three times. The
peers are given our token ids, and pay for their own tokenizer on the same texts.
"""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import keras_figlang
from benchmarks.workload import Workload, measure, report
from keras_figlang.data.files.delimited import format_rows
from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.recipes.loading import load_heads
from keras_figlang.runs.quantization import Agreement
from keras_figlang.runs.run import Run

ROWS, TURNS = 496, 3
SETTINGS = {
    "transformers": ["bfloat16", "float32"],
    "ONNX Runtime": ["int8-dynamic", "int8-blocks", "float32"],
    "OpenVINO": ["int8-static", "int8-static-partly", "int8-dynamic", "bfloat16"],
}
BATCH_SIZES = (1, 4, 16)
THREADS = len(os.sched_getaffinity(0))
EXAMPLES = Workload("", THREADS, ROWS).examples()
_PIPELINE = """
import sys, transformers
model = transformers.AutoModelForSequenceClassification.from_pretrained(
    "FacebookAI/roberta-base", num_hidden_layers=int(sys.argv[1]))
classify = transformers.pipeline("text-classification", model, tokenizer="FacebookAI/roberta-base")
print(classify(sys.argv[2]))
"""


def rate(predict: Callable[[], Any], rows: int) -> tuple[float, Any]:
    """Rows a second, over two seconds at least, and the outputs."""
    started, passes = time.perf_counter(), 0
    while not passes or time.perf_counter() - started < 2:
        outputs, passes = predict(), passes + 1
    return passes * rows / (time.perf_counter() - started), outputs


def ours(run: str, precision: str = "auto") -> dict[str, Any]:
    """From raw text, through the public interface."""
    model = keras_figlang.load(run, precision=precision)
    posts = [keras_figlang.Conversation(row.response, row.context) for row in EXAMPLES]
    for _ in range(2):
        model.predict(posts[:8])
    speed, results = rate(lambda: model.predict(posts), len(posts))
    return {"speed": speed, "outputs": [list(row["probabilities"].values()) for row in results]}


def tokenize(run: str, folder: str) -> dict[str, Any]:
    from keras_figlang.neural.pretrained.vocabulary import load_vocabulary
    from keras_figlang.neural.text.preprocessing import Preprocessor

    (network,) = networks_of(Run.open(Path(run)))
    preprocessor = Preprocessor(load_vocabulary(network.base), network.text, ["conversation"])
    rows = [tuple(row["conversation"]) for row in preprocessor.rows(EXAMPLES)]
    Path(folder, "tokens.pickle").write_bytes(pickle.dumps(rows))
    return {"tokens": float(np.mean([len(ids) for ids, _ in rows]))}


def peer(run: str, folder: str, name: str, precision: str, size: int | None) -> dict[str, Any]:
    """Without a batch `size`, it takes the fastest."""
    from benchmarks import peer_runtimes

    (network,) = networks_of(Run.open(Path(run)))
    rows = pickle.loads(Path(folder, "tokens.pickle").read_bytes())
    order = np.argsort([len(ids) for ids, _ in rows], kind="stable")
    rows, tokenizer = [rows[n] for n in order], peer_runtimes.tokenizer()
    pairs = [(" ".join(row.context[-network.text.turns :]), row.response) for row in EXAMPLES]
    runtime = peer_runtimes.RUNTIMES[name](
        network, precision, THREADS, peer_runtimes.batches(rows[::10], 1), Path(folder)
    )

    def trial(size: int) -> float:
        batches = peer_runtimes.batches(rows, size)[::8]
        runtime(batches[:2])
        return rate(lambda: runtime(batches), sum(each["ids"].size for each in batches))[0]

    def predict() -> np.ndarray:
        tokenizer(pairs, truncation=True, max_length=network.text.max_length)
        return np.vstack(runtime(peer_runtimes.batches(rows, best)))[np.argsort(order)]

    best = size or max(BATCH_SIZES, key=trial)
    # Kernels are compiled for each new shape, which a long job would pay for once.
    predict()
    speed, outputs = rate(predict, len(rows))
    return {"speed": speed, "size": best, "outputs": outputs.tolist()}


def job(name: str, *arguments: Any) -> dict[str, Any]:
    return measure("runtimes", name, json.dumps(arguments), THREADS)


def fastest_settings(run: str, folder: str) -> dict[str, tuple]:
    """Prints every setting. Returns the `peer` job of each library's fastest one that passes."""
    heads, exact = load_heads(Run.open(Path(run))), job("ours", run, "float32")
    (predictor,) = heads.predictors.values()

    def passes(title: str, found: dict[str, Any], outputs: np.ndarray) -> bool:
        check = Agreement.of(heads, np.array(exact["outputs"]), outputs)
        cells = f"{found['speed']:.1f} | {check.mean_difference:.4f} | {check.kept_share:.1%}"
        print(f"| {title} | {cells} | {'yes' if check.passes else 'no'} |", flush=True)
        return check.passes

    print(
        "| Runtime | Rows a second | Mean difference | Least kept | Passes |\n" + "|---" * 5 + "|"
    )
    for title, found in {"Ours, float32": exact, "Ours": job("ours", run)}.items():
        assert passes(title, found, np.array(found["outputs"]))
    best: dict[str, tuple] = {}
    for name, precisions in SETTINGS.items():
        speed = 0.0
        for precision in precisions:
            # It is about as slow as ours, and so is not tried once another setting has beaten that.
            if precision == "float32" and speed > exact["speed"]:
                continue
            found = job("peer", run, folder, name, precision, None)
            outputs = predictor.calibration.apply(predictor.target, np.array(found["outputs"]))
            title = f"{name}, {precision}, batches of {found['size']}"
            if passes(title, found, outputs) and found["speed"] > speed:
                speed, best[name] = (
                    found["speed"],
                    ("peer", run, folder, name, precision, found["size"]),
                )
    return best


def compare_speeds(runs: list[str], folder: str, output: Path) -> None:
    print(f"{job('tokenize', runs[0], folder)['tokens']:.0f} tokens a row")
    jobs = {Path(run).name: ("ours", run) for run in runs} | fastest_settings(runs[0], folder)
    turns = [{name: job(*each) for name, each in jobs.items()} for _ in range(TURNS)]
    table = [["name", "rows_a_second", "least", "most", "peak_gb"]]
    for name in jobs:
        speeds = sorted(round(turn[name]["speed"], 1) for turn in turns)
        peak = round(max(turn[name]["peak_gb"] for turn in turns), 1)
        table.append([name, statistics.median(speeds), speeds[0], speeds[-1], peak])
    output.write_text(format_rows(table))
    print(output.read_text())


def compare_startup(run: str) -> None:
    """The whole process for one text. The peer is offline, which spares it the Hub."""
    layers, text = (
        networks_of(Run.open(Path(run)))[0].settings.encoder.layers,
        "Oh great, more rain",
    )
    commands = {
        "figlang predict --text": ["-m", "keras_figlang", "predict", run, "--text", text],
        "A transformers pipeline": ["-c", _PIPELINE, str(layers), text],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": ""}
    for name in [*commands] * (1 + TURNS):
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, *commands[name]], env=environment, capture_output=True, check=True
        )
        seconds[name].append(time.perf_counter() - started)
    for name, (_, *warm) in seconds.items():
        print(f"{name}: {statistics.median(warm):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="a run of --task reddit, then any others to time")
    parser.add_argument("--only", choices=("speed", "startup"))
    parser.add_argument("--output", type=Path, default=Path("benchmarks/results/speeds.csv"))
    options = parser.parse_args()
    if options.only != "speed":
        compare_startup(options.runs[0])
    if options.only != "startup":
        # The peers' converted models are kept, since they take minutes to make.
        folder = Path("saved_models/peers", Run.open(Path(options.runs[0])).digest())
        folder.mkdir(parents=True, exist_ok=True)
        compare_speeds(options.runs, str(folder), options.output)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        report(
            {"ours": ours, "tokenize": tokenize, "peer": peer}[sys.argv[2]](
                *json.loads(sys.argv[3])
            )
        )
    else:
        main()
