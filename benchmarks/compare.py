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


def compare_rates(job: str, peers: dict[str, str], workload: Workload) -> None:
    ours = measure("ours", job, workload)
    for peer_job, name in peers.items():
        peer = measure("peers", peer_job, workload)
        rates = [side["rows_a_second"] for side in (ours, peer)]
        cells = [f"{job}, {workload.rows} rows", name, *(f"{rate:.2f} rows/s" for rate in rates)]
        _print_row(
            *cells, f"{rates[0] / rates[1]:.2f}", _memory(ours, peer), f"{ours['share']:.0%}"
        )


def compare_whole_runs(workload: Workload) -> None:
    ours, peer = (measure(side, "whole_run", workload) for side in ("ours", "peers"))
    cells = [
        f"{side['minutes']:.1f} min, macro-F1 {100 * side['macro_f1']:.1f}" for side in (ours, peer)
    ]
    cells[1] += f" ± {100 * peer['margin']:.1f}"
    ratio = f"{peer['minutes'] / ours['minutes']:.2f}"
    _print_row(
        "default recipe, whole process", "Trainer, 3 epochs", *cells, ratio, _memory(ours, peer), ""
    )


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
    train_rows, predict_rows = (256, 384) if options.quick else (1024, 2048)

    headings = ["Work", "Peer", "Ours", "Theirs", "Ratio", "Peak GB: ours, theirs", "Our share"]
    _print_row(*headings)
    _print_row(*["---"] * len(headings))
    if options.only in (None, "train"):
        peers = {"train": "Trainer, defaults", "train_tuned": "Trainer, tuned"}
        compare_rates("train", peers, Workload(options.encoder, options.threads, train_rows))
    if options.only in (None, "predict"):
        peers = {"predict": "transformers, sorted", "predict_onnx": "ONNX Runtime, sorted"}
        compare_rates("predict", peers, Workload(options.encoder, options.threads, predict_rows))
    if options.only == "whole" or (options.only is None and not options.quick):
        compare_whole_runs(Workload(options.encoder, options.threads, None))


if __name__ == "__main__":
    main()
