"""What context and each corpus add to the general model, on 25,000 rows. Run it again to resume.

It scores on rows that no general model is trained on, and on no test set: FigLang's training files,
and the first half of the debate-forum posts.
"""

import argparse
import json
import random
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import keras_figlang
from keras_figlang.data.examples import Example
from keras_figlang.data.files.delimited import read_table
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.data.tasks.downloads import PublishedFile
from keras_figlang.data.tasks.general import GeneralTask
from keras_figlang.recipes import general
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.run import Run

ROWS = 25_000
FOLDER = Path("saved_models/general-study")
DEBATES = PublishedFile(
    "transfer",
    "https://raw.githubusercontent.com/soraby/sarcasm2/"
    "d14f736803d0720ca7f2df84b9f71b45d5b45777/sarcasm_v2/GEN-sarc-notsarc.csv",
    "2240c3c4ef43b413f096efd54d6faddf55c816f32a0bf8da7101d1ccd06a99ad",
)
RECIPE = general.default(TASKS["general"]).replace(context_dropout=0.7)


@dataclass(frozen=True, kw_only=True)
class ShuffledParents(GeneralTask):
    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        rows = super().read(split, data_dir)
        contexts = random.Random(0).sample([row.context for row in rows], len(rows))
        return [replace(row, context=turns) for row, turns in zip(rows, contexts, strict=True)]


def mixture(*corpora: str, kind: type[GeneralTask] = GeneralTask) -> GeneralTask:
    return kind(**vars(TASKS["general"]) | {"corpora": corpora})


STUDY = {
    "true-parent": (mixture("sarc"), RECIPE.replace(context_dropout=0.0)),
    "shuffled-parent": (mixture("sarc", kind=ShuffledParents), RECIPE.replace(context_dropout=0.0)),
    "no-parent": (mixture("sarc"), RECIPE.replace(turns=0)),
    "sarc": (mixture("sarc"), RECIPE),
    "all": (mixture("sarc", "multipico", "csc", "ghosh"), RECIPE),
    "without-ghosh": (mixture("sarc", "multipico", "csc"), RECIPE),
    "without-csc": (mixture("sarc", "multipico", "ghosh"), RECIPE),
    "without-multipico": (mixture("sarc", "csc", "ghosh"), RECIPE),
}


def debates(half: int) -> list[Example]:
    """Half 0 is for choosing, and half 1 for reporting."""
    rows = [
        Example(n, cells["text"], label="SARCASM" if cells["class"] == "sarc" else "NOT_SARCASM")
        for n, (_, cells) in enumerate(read_table(DEBATES.locate(), ["class", "text"]))
    ]
    return rows[half::2]


def without_hashtags(rows: list[Example]) -> list[Example]:
    """In Twitter's training file, a hashtag predicts the label by an accident of collection."""
    return [replace(row, response=re.sub(r"#\w+", "", row.response)) for row in rows]


def transfer_sets() -> dict[str, list[Example]]:
    reddit = TASKS["reddit"].read("train")
    return {
        "reddit": reddit,
        "reddit-reply": [replace(row, context=()) for row in reddit],
        "twitter": without_hashtags(TASKS["twitter"].read("train")),
        "debates": debates(0),
    }


def scores(run: Path, sets: Collection[str]) -> dict[str, dict[str, float]]:
    """At the training precision, so that the runs share the frozen states."""
    predictor, found = replace(load_predictor(Run.open(run)), training=Execution()), {}
    for name, rows in transfer_sets().items():
        if sets and name not in sets:
            continue
        gold, said = [row.label == "SARCASM" for row in rows], predictor.predict(rows)[:, 1]
        figures = roc_auc_score(gold, said), f1_score(gold, said > 0.5, average="macro")
        found[name] = dict(zip(("auc", "macro_f1"), np.round(figures, 4).tolist(), strict=True))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(STUDY), help=", ".join(STUDY))
    parser.add_argument(
        "--on", nargs="+", default=[], help="reddit, reddit-reply, twitter, debates"
    )
    options = parser.parse_args()
    for name in options.rows:
        TASKS["general"], recipe = STUDY[name]
        model = keras_figlang.train(task="general", recipe=recipe, limit=ROWS, out=FOLDER / name)
        print(name, json.dumps(scores(model.folder, options.on)), flush=True)


if __name__ == "__main__":
    main()
