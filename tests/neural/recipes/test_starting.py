"""`--from RUN`, on tiny random encoders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_figlang
from keras_figlang import FineTune, InputError, KFold
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.recipes.starting import Start
from keras_figlang.runs.run import Run
from keras_figlang.runs.state_cache import StateCache
from keras_figlang.workflows import finishing
from tests.support.files import write_csv

# So low that training changes nothing.
STILL = {"epochs": 1, "learning_rate": 1e-12}


def posts(label=lambda row: row.label, split="test"):
    return [
        {"text": row.response, "context": list(row.context), "label": label(row)}
        for row in TASKS["demo"].read(split)
    ]


def probabilities(model, label="SARCASM"):
    return np.array([row["probabilities"][label] for row in model.predict(posts()[:12])])


def training(model):
    return json.loads((model.folder / "model/stage.json").read_text())["training"]


@pytest.fixture(scope="module", autouse=True)
def without_exports():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finishing, "export", lambda predictor, folder: None)
        yield


@pytest.fixture(scope="module")
def trained(encoders, tmp_path_factory, without_exports):
    def train(arch, **settings):
        recipe = FineTune(
            arch=arch, encoder=str(encoders["roberta"]), train_layers=2, learning_rate=5e-3
        )
        out = tmp_path_factory.mktemp("start") / arch
        return keras_figlang.train(
            task="demo", recipe=recipe, limit=120, out=out, calibrate=False, **settings
        )

    return train


@pytest.fixture(scope="module")
def start(trained):
    return trained("single", max_length=48)


@pytest.fixture
def tune(tmp_path):
    return lambda start, rows, recipe=None, **settings: keras_figlang.train(
        rows,
        start_from=start,
        recipe=recipe or FineTune(),
        out=tmp_path / "tuned",
        calibrate=False,
        **settings,
    )


def test_it_begins_as_the_same_model_and_then_stands_alone(trained, tune, caplog):
    dual = trained("dual", lstm_units=8)
    expected = probabilities(dual)
    assert Start.of(Run.open(dual.folder)).unshared_layers == 2
    model = tune(dual, posts(), train_layers=2, **STILL)
    shutil.rmtree(dual.folder)
    assert expected.std() > 1e-4
    np.testing.assert_allclose(probabilities(model), expected, atol=1e-5)
    assert [each["epoch"] for each in training(model)["history"]] == [0, 1]
    assert "After epoch 1 the model is at chance" in caplog.text
    assert keras_figlang.train(posts(), teacher=model, epochs=1, out=model.folder.parent / "fast")


@pytest.mark.parametrize(
    ("names", "positive", "sarcastic"),
    [
        (("plain", "ironic"), "ironic", "ironic"),
        (("not_sarcasm", "sarcasm"), "not_sarcasm", "sarcasm"),
    ],
)
def test_the_head_follows_the_labels(start, tune, names, positive, sarcastic):
    rows = posts(lambda row: names[row.label == "SARCASM"])
    model = tune(start, rows, positive=positive, train_layers=1, **STILL)
    np.testing.assert_allclose(probabilities(model, sarcastic), probabilities(start), atol=1e-5)


def test_training_that_does_harm_leaves_the_starting_model(start, tune):
    labels = {row["id"] - 1: row["label"] for row in start.predict(posts())}
    dev = [row | {"label": labels[number]} for number, row in enumerate(posts())]
    contrary = posts(lambda row: "NOT_SARCASM" if row.label == "SARCASM" else "SARCASM", "train")
    model = tune(start, contrary, dev=dev, epochs=2, learning_rate=2e-2)
    assert training(model)["best_epoch"] == 0
    model.evaluate(dev, report=(report := model.folder.with_suffix(".html")))
    assert "Learning curve: loss" in report.read_text()
    np.testing.assert_allclose(probabilities(model), probabilities(start), atol=1e-5)


def test_another_target_and_architecture_get_the_encoder_and_a_new_head(start, tune, caplog):
    caplog.set_level("INFO")
    model = tune(start, posts(lambda row: len(row.response) / 7), arch="lstm", **STILL)
    assert "new, since the labels or the architecture differ" in caplog.text
    assert [each["epoch"] for each in training(model)["history"]] == [1]
    old, new = (np.load(each.folder / "model/weights.npz") for each in (start, model))
    path = "encoder_layer_2/expand/kernel"
    np.testing.assert_allclose(new[path], old[path], atol=1e-7)


def test_rows_that_the_start_was_fitted_on_are_not_held_out_or_scored(start, tune):
    model = tune(start, posts(split="train")[::2] + posts(), **STILL)
    held_out = json.loads((model.folder / "run.json").read_text())["validation_rows"]
    rows = [(posts(split="train")[::2] + posts())[number] for number in held_out]
    assert start.evaluate(rows)["trained_on_rows"] == 0
    unseen_here = posts(split="train")[1::2]
    count = start.evaluate(unseen_here)["trained_on_rows"]
    assert model.evaluate(unseen_here)["trained_on_rows"] >= count > 0


def test_the_plan_points_a_small_file_to_it_and_says_what_is_kept(figlang, start, encoders):
    rows = posts(lambda row: int(row.label == "SARCASM"))
    write_csv(Path("posts.csv"), [("text", "label"), *((r["text"], r["label"]) for r in rows)])
    command = ["train", "--data", "posts.csv", "--dry-run"]
    assert "--from RUN" in figlang(*command, "--encoder", encoders["roberta"]).stdout
    plan = figlang(*command, "--from", start.folder).stdout
    assert "kept: NOT_SARCASM as 0, SARCASM as 1" in plan and "at most 48 tokens" in plan
    assert "--from RUN" not in plan


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "other"}, "--from gives the encoder"),
        ({"recipe": "linear"}, "--from does not apply"),
        ({"recipe": {"kind": "adapt", "recipe": {}}}, "no MLM head"),
    ],
)
def test_what_cannot_start_from_a_run_is_refused(start, tune, settings, message):
    with pytest.raises(InputError, match=message):
        tune(start, posts(), **settings)


def test_two_encoders_keep_the_layers_in_which_they_differ():
    dual = Start("run", FineTune(arch="dual", train_layers=8), layers=10, unshared_layers=8)
    for flags, layers in (({}, 8), ({"arch": "single"}, "auto")):
        assert choose_recipe("default", TASKS["demo"], flags, start=dual).train_layers == layers


def test_a_run_without_an_encoder_is_refused(linear_run, tune):
    with pytest.raises(InputError, match="holds no encoder"):
        tune(linear_run, posts())


def test_a_single_pass_fills_the_cache_only_for_folds(encoders, tmp_path, monkeypatch):
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))
    recipe = FineTune(encoder=str(encoders["bert"]), train_layers=1, epochs=1)
    keras_figlang.train(task="demo", recipe=recipe, limit=40, out=tmp_path / "one")
    assert StateCache().usage()[0] == 0
    keras_figlang.train(task="demo", recipe=KFold(recipe, folds=2), limit=40, out=tmp_path / "two")
    assert StateCache().usage()[0] >= 36
