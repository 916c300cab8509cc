import json

import numpy as np
import pytest

import keras_figlang
from keras_figlang import InputError
from keras_figlang.data.targets import Classes
from keras_figlang.runs.operating_point import Curve, levels, with_threshold
from tests.support.labelled_posts import posts, write_posts

NEW = posts(4000, seed=2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuning") / "run"
    return keras_figlang.train(posts(300), dev=posts(1000, seed=1), recipe="linear", out=out)


@pytest.mark.parametrize("goal", ["precision", "recall"])
@pytest.mark.parametrize("share", [None, 0.1])
def test_a_target_that_is_met_on_a_sample_holds_in_the_population(goal, share):
    from scipy.special import expit, logit
    from scipy.stats import norm

    random, missed, met = np.random.default_rng(0), 0, 0
    for _ in range(200):
        gold = random.random(600) < 0.5
        curve = Curve.of(expit(random.normal(2.5 * gold)), gold, share)
        if (number := curve.meeting(goal, 0.7)) is not None:
            recall, false_alarms = norm.sf(logit(curve.thresholds[number]), [2.5, 0])
            right, wrong = (share or 0.5) * recall, (1 - (share or 0.5)) * false_alarms
            met, missed = (
                met + 1,
                missed + ({"precision": right / (right + wrong), "recall": recall}[goal] < 0.7),
            )
    assert met > 150 and missed <= 0.05 * 200


@pytest.mark.parametrize("goal", ["precision", "recall"])
def test_the_new_run_meets_its_target_on_new_rows_and_the_old_one_is_unchanged(
    model, figlang, goal
):
    before = model.predict(NEW[:200])
    tuned = figlang("tune", model.folder, f"--target-{goal}", "93%", "--out", "new", "--json")
    point, new = json.loads(tuned.stdout), keras_figlang.load("new")
    assert 0.93 <= point[goal]["low"] < point[goal]["value"] and point == new.operating_point
    assert (
        new.evaluate(NEW)["by_label"]["yes"][goal]
        >= 0.93
        > model.evaluate(NEW)["by_label"]["yes"][goal]
    )
    for row in new.predict(NEW[:200]):
        assert (row["label"] == "yes") == (row["probabilities"]["yes"] > point["threshold"])
    assert keras_figlang.load(model.folder).predict(NEW[:200]) == before
    assert "Operating point" in (new.folder / "model_card.md").read_text()


def test_a_prevalence_is_kept_with_the_threshold_and_cannot_be_undone_by_a_flag(model, tmp_path):
    rare = [row for n, row in enumerate(NEW) if row["sarcastic"] == "no" or n % 4 == 0]
    tuned = model.tune(tmp_path / "rare", target_precision=0.7, prevalence=0.2)
    assert tuned.evaluate(rare)["by_label"]["yes"]["precision"] >= 0.7
    moved = keras_figlang.load(model, prevalence=0.2).predict("great agree")
    assert tuned.predict("great agree")["probabilities"] == moved["probabilities"]
    assert tuned.tune(tmp_path / "again", threshold=0.5).operating_point["prevalence"] == 0.2
    with pytest.raises(InputError, match="tuned"):
        keras_figlang.load(tuned, prevalence=0.3)


def test_rows_to_choose_on_are_neither_trained_nor_test_rows_and_are_remembered(model, tmp_path):
    rows = [*posts(300), *NEW[:150]]
    rows = [row | {"split": "dev"} for row in rows] + [
        row | {"split": "test"} for row in NEW[150:200]
    ]
    tuned = model.tune(
        tmp_path / "new", threshold=0.6, data=write_posts(tmp_path / "rows.csv", rows)
    )
    assert tuned.operating_point["rows"] == tuned.evaluate(NEW[:400])["validation_rows"] == 150


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target-precision", "0.9999"], "out of reach"),
        (["--target-recall", "0.9999"], "out of reach"),
        (["--target-precision", "90"], "below 1"),
        (["--threshold", "0.5", "--target-recall", "0.5"], "one of"),
        ([], "one of"),
        (["--threshold", "0.5", "--label", "maybe"], "unknown label"),
    ],
)
def test_a_refusal_writes_nothing(model, figlang, tmp_path, flags, cause):
    refused = figlang("tune", model.folder, "--out", "new", *flags)
    assert refused.returncode == 2 and cause in refused.stderr and not list(tmp_path.iterdir())


def test_it_overwrites_no_run(model):
    for folder in (model.folder, model.folder / "model" / "inside"):
        with pytest.raises(InputError, match=r"in use|part of a run"):
            model.tune(folder, threshold=0.5)


def test_of_more_classes_a_row_gets_the_label_above_its_level_and_the_rest_choose_as_before():
    target, thresholds = Classes(names=("a", "b", "c")), np.array([0.2, 0.5, 0.9])
    outputs = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    before = target.decide(outputs, thresholds).argmax(axis=1)
    after = target.decide(outputs, with_threshold(target, thresholds, 1, 0.7)).argmax(axis=1)
    assert np.array_equal(after == 1, levels(target, outputs, thresholds, 1) > 0.7)
    assert np.array_equal(after[before != 1], before[before != 1])
