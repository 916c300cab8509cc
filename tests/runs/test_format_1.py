"""Runs and recipe files of format 1 must open, and predict the same, in every later release.

The JSON files hold such runs' text files, and their arrays' names and shapes; the arrays are drawn
from a seed here, but for a one-split tree's text. Never regenerate them: add a migration.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.recipes.choosing import choose_recipe
from tests.support.files import write_jsonl

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text("utf-8"))
OTHER_TARGETS = json.loads(Path(__file__).with_name("format_1_targets.json").read_text("utf-8"))


def lay_out(folder, run):
    (folder / "model").mkdir(parents=True)
    for name, content in run["files"].items():
        (folder / name).write_text(json.dumps(content))
    arrays = {
        name: np.frombuffer(shape.encode(), np.uint8)
        if isinstance(shape, str)
        else np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.7, shape)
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


@pytest.mark.parametrize("name", OTHER_TARGETS)
def test_a_stored_label_set_or_score_predicts_as_it_did(figlang, tmp_path, name):
    run = lay_out(tmp_path / "run", OTHER_TARGETS[name])
    result = figlang("predict", run, write_jsonl(tmp_path / "rows.jsonl", STORED["rows"]))
    expected = [
        {key: pytest.approx(value, abs=1e-5) for key, value in row.items()}
        for row in OTHER_TARGETS[name]["predictions"]
    ]
    assert list(map(json.loads, result.stdout.splitlines())) == expected


def test_an_unfinished_run_resumes_and_stays_uncalibrated(figlang, tmp_path):
    command = ["train", "--task", "demo", "--recipe", "linear", "--out"]
    figlang(*command, "new", "--no-calibration")
    record = json.loads((tmp_path / "new/run.json").read_text())
    old = STORED["runs"]["linear"]["files"]["run.json"]
    settings = {name: record["settings"][name] for name in old["settings"]}
    settings["recipe"] = {name: settings["recipe"][name] for name in old["settings"]["recipe"]}
    (tmp_path / "old").mkdir()
    kept = {"settings": settings, "validation_rows": record["validation_rows"]}
    (tmp_path / "old/run.json").write_text(json.dumps(old | kept))
    assert figlang(*command, "old").returncode == 0
    resumed, new = (figlang("predict", run, "--text", "Oh great").stdout for run in ("old", "new"))
    assert resumed == new != ""
    assert figlang("evaluate", "old").returncode == 0
    refused = figlang("predict", "old", "--text", "a", "--prevalence", 0.1)
    assert "earlier release" in refused.stderr


@pytest.mark.parametrize("kind", STORED["recipe_defaults"])
def test_what_a_recipe_file_leaves_out_keeps_its_value(tmp_path, kind):
    (tmp_path / "recipe.json").write_text(json.dumps({"kind": kind}))
    recipe = choose_recipe(str(tmp_path / "recipe.json"), TASKS["demo"], {})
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
    recipe = choose_recipe(str(tmp_path / "recipe.json"), TASKS["demo"], {})
    assert recipe.model_dump().items() >= defaults.items()
