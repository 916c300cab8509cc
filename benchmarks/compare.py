"""Training against the tuned Hugging Face Trainer, in turn, on the same Reddit rows."""

import argparse
import os
import statistics
from dataclasses import replace

from benchmarks.workload import Workload

ROWS, TURNS = 384, 3


def compare_throughput(workload: Workload) -> None:
    """The same model on both sides, in bfloat16 where we would choose it."""
    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(workload.measure("ours", "train"))
        theirs.append(
            workload.measure("peers", "train_bfloat16" if ours[0]["bfloat16"] else "train")
        )
    medians = []
    for name, turns in {"Ours": ours, "The Trainer": theirs}.items():
        rates = [turn["rows_a_second"] for turn in turns]
        medians.append(statistics.median(rates))
        spread = f"{min(rates):.1f} to {max(rates):.1f}"
        print(f"{name}: {medians[-1]:.1f} rows a second ({spread}), {turns[0]['peak_gb']:.1f} GB")
    share = statistics.median(turn["share"] for turn in ours)
    print(f"Ratio: {medians[0] / medians[1]:.2f}, at {share:.0%} of the bare matrix-product rate")


def compare_whole_runs(workload: Workload) -> None:
    ours = workload.measure("ours", "whole_run")
    theirs = replace(workload, goal=ours["macro_f1"]).measure("peers", "whole_run")
    for name, side in {"Ours": ours, "The Trainer": theirs}.items():
        score = f"validation macro-F1 {100 * side['macro_f1']:.1f}"
        print(f"{name}: {side['minutes']:.1f} minutes, {score}, {side['peak_gb']:.1f} GB")
    bound = " or more, as it never got there" * (theirs["macro_f1"] < ours["macro_f1"])
    print(f"Ratio: {theirs['minutes'] / ours['minutes']:.2f}{bound}")


def compare_architectures(workload: Workload) -> None:
    """The default recipe's training step, on cached frozen states."""
    names = ("single", "siamese", "siamese-or", "dual")
    turns = [
        {name: workload.measure("ours", name)["operations"] for name in names} for _ in range(TURNS)
    ]
    rates = {name: statistics.median(turn[name] for turn in turns) for name in names}
    for name, rate in rates.items():
        print(f"{name}: {rate / 1e9:.0f} billion operations a second, {rate / rates['single']:.2f}")


def main() -> None:
    parts = {
        "train": compare_throughput,
        "architectures": compare_architectures,
        "whole": compare_whole_runs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](Workload(options.encoder, options.threads, None if name == "whole" else ROWS))


if __name__ == "__main__":
    main()
