"""What starting from a general model gives, and at which settings. No test set is scored.

`curve` trains the default recipe on some debate-forum posts, and scores it on the other half.
`reddit` and `twitter` cross-validate settings on the halves of a training file.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.general import debates, without_hashtags
from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.splits import folds, stratified_sample, validation_rows
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import SARCASM
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.recipes.starting import Start
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Recipe, TrainingData
from keras_figlang.runs.run import Run
from keras_figlang.runs.stage import Stage

SETTINGS = {
    "gentle": {"epochs": 1, "learning_rate": 2e-5},
    "default": {},
}


def fitted_outputs(recipe: Recipe, data: TrainingData, rows: Sequence[Example]) -> np.ndarray:
    """[rows, 2]: the probability of sarcasm, and the decision."""
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder, "model"), Path(folder, "logs"))
        recipe.fit(data, stage, Execution())
        outputs = recipe.outputs(rows, SARCASM, stage, Execution())
        return np.c_[outputs[:, 1], recipe.load(SARCASM, stage).decide(outputs)[:, 1]]


def show(title: str, rows: Sequence[Example], outputs: np.ndarray) -> None:
    gold = SARCASM.encode(rows)[:, 1]
    auc, f1 = roc_auc_score(gold, outputs[:, 0]), f1_score(gold, outputs[:, 1], average="macro")
    print(f"{title}: macro-F1 {100 * f1:.1f}, AUC {100 * auc:.1f}", flush=True)


def without_labels(run: Run, rows: Sequence[Example]) -> np.ndarray:
    predictor = load_predictor(run)
    outputs = predictor.predict(rows)
    return np.c_[outputs[:, 1], predictor.decide(outputs)[:, 1]]


def curve(run: Run | None) -> None:
    pool, scored = debates(0), debates(1)
    if run:
        show("0 labels", scored, without_labels(run, scored))
    samples = [(size, seed) for seed in range(3) for size in (100, 300, 1000)]
    for size, seed in [*samples, (len(pool), 0)]:
        rows = stratified_sample(pool, size, seed=seed)
        posts = Rows([{"text": row.response, "label": row.label} for row in rows])
        task = OwnTask.of(posts, ColumnChoice(Columns()), None)
        recipe = choose_recipe("default", task, {}, start=Start.of(run) if run else None)
        held_out = validation_rows(rows, seed=seed)
        sides = ([r for n, r in enumerate(rows) if (n in held_out) == side] for side in (0, 1))
        data = TrainingData(SARCASM, *sides, seed=seed)
        show(f"{size} labels, sample {seed}", scored, fitted_outputs(recipe, data, scored))


def cross_validate(name: str, run: Run | None, settings: Sequence[str]) -> None:
    rows = TASKS[name].read("train")
    forms = {"": rows} | ({", no hashtags": without_hashtags(rows)} if name == "twitter" else {})
    fold_of = folds(rows, 2, seed=0)
    for setting in settings:
        start = Start.of(run) if run else None
        recipe = choose_recipe("default", TASKS[name], SETTINGS[setting], start=start)
        outputs = np.zeros((len(forms), len(rows), 2))
        for fold in (fold_of == 0, fold_of == 1):
            train = [row for row, held_out in zip(rows, fold, strict=True) if not held_out]
            # On a few rows that it is fitted on, the last epoch is kept.
            data = TrainingData(SARCASM, train, train[::100], seed=0, is_fold=True)
            scored = [form[number] for form in forms.values() for number in np.flatnonzero(fold)]
            outputs[:, fold] = fitted_outputs(recipe, data, scored).reshape(len(forms), -1, 2)
        for form, found in zip(forms, outputs, strict=True):
            show(f"{name}, {setting}{form}", rows, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["curve", "reddit", "twitter"])
    parser.add_argument("--from", dest="run", type=Path, help="without it, from roberta-base")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    options = parser.parse_args()
    run = Run.open(options.run.resolve()) if options.run else None
    if options.what == "curve":
        curve(run)
    else:
        cross_validate(options.what, run, options.settings)


if __name__ == "__main__":
    main()
