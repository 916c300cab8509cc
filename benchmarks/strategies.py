"""What each strategy adds to one small model, on HAHA's dev set. Run it again to resume."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from keras_figlang.data.metrics import NAMES, format_metric

FOLDER = Path("saved_models/strategies")
TWEETS = {"turns": 0, "cleaning": "none"}
SMALL = TWEETS | {
    "encoder": "FacebookAI/xlm-roberta-base",
    "keep_depth": 0.83,
    "train_layers": 2,
    "epochs": 3,
    "batch_size": 32,
    "learning_rate": 2e-4,
    "head_rate_factor": 5,
    "class_weighting": 0.5,
}
TREES = [TWEETS | {"kind": kind} for kind in ("xgboost", "lightgbm")]
ROWS = {
    "haha-mechanism": {
        "alone": SMALL,
        "adapted": {"kind": "adapt", "recipe": SMALL, "epochs": 1},
        "distilled": {"kind": "distil", "teacher": SMALL, "student": SMALL},
        "three-folds": {"kind": "k-fold", "recipe": SMALL, "folds": 3},
        "pseudo-labelled": {"kind": "pseudo-label", "recipe": SMALL},
        "with-thresholds": {"kind": "threshold", "recipe": SMALL},
        "with-linear": {"kind": "average", "members": [SMALL, "linear"], "weights": "held-out"},
    },
    "haha-target": {
        "alone": SMALL | {"none_label": False},
        "with-none-label": SMALL,
    },
    "haha-rating": {
        "alone": SMALL | {"epochs": 1},
        "xgboost": TREES[0],
        "lightgbm": TREES[1],
        "with-trees": {"kind": "average", "members": [SMALL | {"epochs": 1}, *TREES]},
    },
}


def figlang(*arguments: object) -> str:
    command = [sys.executable, "-m", "keras_figlang", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def dev_score(task: str, name: str) -> str:
    run = FOLDER / f"{task}-{name}"
    recipe = run.with_suffix(".json")
    recipe.write_text(json.dumps(ROWS[task][name]))
    figlang("train", "--task", task, "--recipe", recipe, "--out", run)
    report = json.loads(figlang("evaluate", run, "--split", "dev", "--json"))
    metric = report["metric"]
    figures = (report["metrics"][metric], *report["intervals"][metric])
    value, low, high = (format_metric(metric, figure) for figure in figures)
    return f"{NAMES[metric]} {value} ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=ROWS, help="only this task's rows")
    chosen = parser.parse_args().task
    FOLDER.mkdir(parents=True, exist_ok=True)
    print("| Task | Model | Dev score (95% interval) |\n|---|---|---|")
    for task in [chosen] if chosen else ROWS:
        for name in ROWS[task]:
            print(f"| `{task}` | {name.replace('-', ' ')} | {dev_score(task, name)} |", flush=True)


if __name__ == "__main__":
    main()
