"""What `suggest` and `audit` are worth, on real training files. No test set is scored.

`suggest` starts from 300 labels, adds 100 three times, and scores on 3,000 other rows.
`audit` flips a twentieth of the labels, and counts those among as many suspects.
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import keras_figlang
from benchmarks.general import debates
from keras_figlang.data.splits import apart_from
from keras_figlang.data.tasks.built_in import TASKS

DATA = {
    "twitter": lambda: TASKS["twitter"].read("train"),
    "debates": lambda: debates(0) + debates(1),
    "haha-humor": lambda: TASKS["haha-humor"].read("train")[::3],
}
SCORED, START, ROUNDS, ROUND_ROWS = 3000, 300, 3, 100
AUDITED, FLIPPED = 2000, 100
Row = dict[str, Any]


def shuffled(name: str, seed: int) -> tuple[list[Row], list[Row]]:
    """Rows to score on, and others that share no text with them."""
    rows = DATA[name]()
    random.Random(seed).shuffle(rows)
    sides = rows[:SCORED], apart_from(rows[:SCORED], rows[SCORED:])
    scored, rest = ([{"text": row.response, "label": row.label} for row in side] for side in sides)
    return scored, [row | {"id": number} for number, row in enumerate(rest)]


def suggest(name: str, seed: int, folder: Path, recipe: str) -> dict[str, float]:
    scored, rows = shuffled(name, seed)
    first = keras_figlang.train(rows[:START], recipe=recipe, out=folder / "first")
    model, added = first, []
    for number in range(ROUNDS):
        chosen = model.suggest(rows[START:], ROUND_ROWS)
        added += [row | {"label": rows[row["id"]]["label"]} for row in chosen]
        model = keras_figlang.train(rows[:START], added, recipe=recipe, out=folder / str(number))
    drawn = keras_figlang.train(rows[: START + len(added)], recipe=recipe, out=folder / "random")
    found = keras_figlang.compare([first, drawn, model], scored)["runs"]
    return dict(
        zip(("start", "random", "suggested"), (100 * run["score"] for run in found), strict=True)
    )


def audit(name: str, seed: int, folder: Path, recipe: str) -> dict[str, float]:
    rows = [row | {"id": number} for number, row in enumerate(shuffled(name, seed)[0][:AUDITED])]
    labels = {row["label"] for row in rows}
    for row in rows[:FLIPPED]:
        (row["label"],) = labels - {row["label"]}
    folds = {} if recipe == "linear" else {"folds": 3}
    model = keras_figlang.train(rows, recipe=recipe, out=folder / "run", **folds)
    are_flipped = [row["id"] < FLIPPED for row in model.audit(rows, FLIPPED)["suspects"]]
    return {
        "flipped of the first 20, %": 100 * np.mean(are_flipped[:20]),
        "of the first 100, %": 100 * np.mean(are_flipped),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["suggest", "audit"])
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--recipe", default="linear")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    study = {"suggest": suggest, "audit": audit}[options.what]
    for name in options.data:
        found = []
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                found.append(study(name, seed, Path(folder), options.recipe))
        for figure in found[0]:
            values = [each[figure] for each in found]
            print(
                f"{name}, {figure}: {np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})",
                flush=True,
            )


if __name__ == "__main__":
    main()
