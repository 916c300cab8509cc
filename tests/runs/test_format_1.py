"""Runs and recipe files of format 1 must open, and predict the same, in every later release.

`format_1.json` holds such runs' text files, and their arrays' names and shapes; the arrays are
drawn from a seed here. Never regenerate it: add a migration instead.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from keras_figlang.recipes.loading import choose_recipe
from tests.support.files import write_jsonl

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text("utf-8"))


def lay_out(folder, run):
    (folder / "model").mkdir(parents=True)
    for name, content in run["files"].items():
        (folder / name).write_text(json.dumps(content))
    arrays = {
        name: np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.7, shape)
        for name, shape in run["arrays"].items()
    }
    np.savez(folder / "model/weights.npz", **arrays)
    return folder


@pytest.mark.parametrize("name", STORED["runs"])
def test_a_stored_run_predicts_as_it_did(figlang, tmp_path, name):
    run = lay_out(tmp_path / "run", STORED["runs"][name])
    result = figlang("predict", run, write_jsonl(tmp_path / "rows.jsonl", STORED["rows"]))
    found = [json.loads(line)["probabilities"]["SARCASM"] for line in result.stdout.splitlines()]
    assert found == pytest.approx(STORED["runs"][name]["sarcasm"], abs=1e-5)


@pytest.mark.parametrize("kind", STORED["recipe_defaults"])
def test_what_a_recipe_file_leaves_out_keeps_its_value(tmp_path, kind):
    (tmp_path / "recipe.json").write_text(json.dumps({"kind": kind}))
    recipe = choose_recipe(str(tmp_path / "recipe.json"), "demo", {})
    assert recipe.model_dump().items() >= STORED["recipe_defaults"][kind].items()


def test_a_stored_ensemble_predicts_as_it_did(figlang, tmp_path):
    """Every strategy, around two of the runs above."""
    single, linear = (STORED["runs"][name] for name in ("single", "linear"))
    neural, terms = (run["files"]["run.json"]["settings"]["recipe"] for run in (single, linear))
    student = {"kind": "distil", "teacher": terms, "student": {"kind": "adapt", "recipe": neural}}
    folded = {"kind": "k-fold", "folds": 2, "recipe": {"kind": "pseudo-label", "recipe": terms}}
    recipe = {"kind": "threshold", "recipe": {"kind": "average", "members": [student, folded]}}
    record = single["files"]["run.json"]
    model = tmp_path / "run/model"
    for folder, (run, manifest) in {
        "": (None, {"thresholds": [0.999, 0.001]}),
        "base-0": (single, {}),
        "fitted": (None, {"weights": [0.75, 0.25]}),
        "fitted/1-distil": (None, {}),
        "fitted/1-distil/student": (
            single,
            single["files"]["model/stage.json"] | {"base": "base-0"},
        ),
        "fitted/2-k-fold": (None, {}),
        "fitted/2-k-fold/fold-1": (None, {"pseudo_labelled": 0}),
        "fitted/2-k-fold/fold-1/labeller": (linear, {}),
        "fitted/2-k-fold/fold-2": (None, {"pseudo_labelled": 1}),
        "fitted/2-k-fold/fold-2/final": (linear, {}),
    }.items():
        if run:
            (lay_out(tmp_path / "part", run) / "model").rename(model / folder)
        (model / folder).mkdir(parents=True, exist_ok=True)
        (model / folder / "stage.json").write_text(json.dumps(manifest))
    settings = record["settings"] | {"recipe": recipe}
    (model.parent / "run.json").write_text(json.dumps(record | {"settings": settings}))

    result = figlang("predict", "run", write_jsonl(tmp_path / "rows.jsonl", STORED["rows"]))
    found = [json.loads(line) for line in result.stdout.splitlines()]
    expected = np.average([single["sarcasm"], linear["sarcasm"]], axis=0, weights=[3, 1])
    assert [row["probabilities"]["SARCASM"] for row in found] == pytest.approx(expected, abs=1e-5)
    assert {row["label"] for row in found} == {"SARCASM"}


TREE_DEFAULTS = {"rounds": 500, "depth": 6, "shrinkage": 0.05, "turns": 0, "class_weighting": 0}


@pytest.mark.parametrize(
    ("given", "defaults"),
    [
        ({}, {"none_label": True, "class_weighting": 0}),
        ({"kind": "xgboost"}, TREE_DEFAULTS | {"features": "counts"}),
        ({"kind": "lightgbm"}, TREE_DEFAULTS | {"features": "tf-idf"}),
        ({"kind": "adapt", "recipe": {}}, {"epochs": 3, "learning_rate": 5e-5, "corpus": "all"}),
        ({"kind": "k-fold", "recipe": {}}, {"folds": 5}),
        ({"kind": "average", "members": [{}, {}]}, {"weights": "equal"}),
        ({"kind": "pseudo-label", "recipe": {}}, {"threshold": 0.8}),
    ],
)
def test_what_a_strategys_file_leaves_out_keeps_its_value(tmp_path, given, defaults):
    (tmp_path / "recipe.json").write_text(json.dumps(given))
    recipe = choose_recipe(str(tmp_path / "recipe.json"), "demo", {})
    assert recipe.model_dump().items() >= defaults.items()
