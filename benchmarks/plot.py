"""Draws docs/speed.svg: Reddit's test score against the rows a second that `runtimes` measured."""

import argparse
import csv
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

RESULTS = Path("benchmarks/results")


def column(name: str, key: str, value: str) -> dict[str, float]:
    with (RESULTS / name).open(encoding="utf-8") as file:
        return {row[key]: float(row[value]) for row in csv.DictReader(file) if row[value]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scores", nargs="*", metavar="RUN=SCORE", help="for a run that is no row of the table"
    )
    more = (each.split("=") for each in parser.parse_args().scores)
    speeds, scores = (
        column("speeds.csv", "name", "rows_a_second"),
        column("table.csv", "row", "ours"),
    )
    scores |= {name: float(score) / 100 for name, score in more}
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", xlabel="Rows a second, on two cores", ylabel="Reddit test macro-F1")
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    # The peers ran the weights of the first run.
    peers_score, offset = scores[next(iter(speeds))], -30
    for name, speed in speeds.items():
        is_ours = name in scores
        point = speed, 100 * scores.get(name, peers_score)
        axes.plot(*point, "o" if is_ours else "x", color="tab:blue" if is_ours else "tab:red")
        shift = (0, 7) if is_ours else (0, offset)
        offset -= 0 if is_ours else 14
        line = None if is_ours else {"arrowstyle": "-", "color": "tab:red", "alpha": 0.3}
        label = name.removeprefix("reddit-")
        axes.annotate(
            label,
            point,
            shift,
            textcoords="offset points",
            ha="center",
            fontsize=9,
            arrowprops=line,
        )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig("docs/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
