"""Run this package and its peers in turn on the same Reddit rows, and print the ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.workload import Workload


def measure(side: str, job: str, workload: Workload, **environment: str) -> dict[str, float]:
    """One job in a process of its own, with a cold trunk cache."""
    print(f"Running {side}: {job}", file=sys.stderr)
    cores = sorted(os.sched_getaffinity(0))[: workload.threads]
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{side}", job, workload.to_json()],
            env=os.environ | environment | {"FIGLANG_CACHE_DIR": cache},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            capture_output=True,
            text=True,
        )
        minutes = (time.perf_counter() - started) / 60
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout.splitlines()[-1]) | {"minutes": minutes}


def compare_training(workload: Workload) -> None:
    ours = measure("ours", "train", workload)
    tuned = measure("peers", "train_tuned", workload)
    work = f"Training, {workload.rows} rows, {'bfloat16' if ours['bfloat16'] else 'float32'}"
    _print_rates(work, "Trainer, defaults", ours, measure("peers", "train", workload))
    _print_rates(work, "Trainer, tuned", ours, tuned)
    # Where we train in bfloat16 by default, also compare like with like.
    if ours["bfloat16"]:
        peer = measure("peers", "train_bfloat16", workload)
        _print_rates(work, "Trainer, tuned, bfloat16", ours, peer)
        ours = measure("ours", "train_float32", workload)
        _print_rates(work.replace("bfloat16", "float32"), "Trainer, tuned", ours, tuned)


def compare_prediction(workload: Workload) -> None:
    ours = measure("ours", "predict", workload)
    for job, name in {"predict": "transformers", "predict_onnx": "ONNX Runtime"}.items():
        peer = measure("peers", job, workload)
        _print_rates(f"Prediction, {workload.rows} rows", f"{name}, sorted", ours, peer)


def compare_whole_runs(workload: Workload) -> None:
    ours, peer = (measure(side, "whole_run", workload) for side in ("ours", "peers"))
    cells = [
        f"{side['minutes']:.1f} min, macro-F1 {100 * side['macro_f1']:.1f}" for side in (ours, peer)
    ]
    cells[1] += f" ± {100 * peer['margin']:.1f}"
    ratio = f"{peer['minutes'] / ours['minutes']:.2f}"
    _print_row(
        "Default recipe, whole process", "Trainer, 3 epochs", *cells, ratio, _memory(ours, peer), ""
    )


def _print_rates(work: str, name: str, ours: dict[str, float], peer: dict[str, float]) -> None:
    rates = [side["rows_a_second"] for side in (ours, peer)]
    cells = [work, name, *(f"{rate:.2f} rows/s" for rate in rates), f"{rates[0] / rates[1]:.2f}"]
    _print_row(*cells, _memory(ours, peer), f"{ours['share']:.0%}")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _memory(ours: dict[str, float], peer: dict[str, float]) -> str:
    return f"{ours['peak_gb']:.1f}, {peer['peak_gb']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="few rows and no whole runs: under ten minutes"
    )
    parser.add_argument("--only", choices=("train", "predict", "whole"))
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    train_rows, predict_rows = (192, 384) if options.quick else (384, 768)

    headings = ["Work", "Peer", "Ours", "Theirs", "Ratio", "Peak GB: ours, theirs", "Our share"]
    _print_row(*headings)
    _print_row(*["---"] * len(headings))
    if options.only in (None, "train"):
        compare_training(Workload(options.encoder, options.threads, train_rows))
    if options.only in (None, "predict"):
        compare_prediction(Workload(options.encoder, options.threads, predict_rows))
    if options.only == "whole" or (options.only is None and not options.quick):
        compare_whole_runs(Workload(options.encoder, options.threads, None))


if __name__ == "__main__":
    main()
