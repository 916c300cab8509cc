import json
import shutil

import numpy as np
import pandas
import pytest

import keras_figlang
from keras_figlang import InputError
from keras_figlang.data.examples import Example
from tests.support.files import printed_rows, weights_of
from tests.support.labelled_posts import posts, write_posts
from tests.support.saved_models import serve

COLUMNS = ["sarcastic", "topic", "stars"]
ROWS = [row | {"topic": None} if n % 2 else row for n, row in enumerate(posts(240, noise=0))]
NEW = posts(90, seed=1, noise=0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    file = write_posts(folder / "posts.csv", ROWS)
    return keras_figlang.train(file, label_column=COLUMNS, recipe="linear", out=folder / "run")


def test_each_column_gets_a_head_of_its_kind_and_an_empty_cell_trains_nothing(
    model, figlang, tmp_path
):
    assert model.labels == {
        "sarcastic": ("no", "yes"),
        "topic": ("food", "sport", "work"),
        "stars": (),
    }
    scores = model.evaluate(NEW, report=tmp_path / "report.html")
    assert scores["sarcastic"]["metrics"]["macro_f1"] == scores["topic"]["metrics"]["macro_f1"] == 1
    assert scores["stars"]["metrics"]["rmse"] < scores["stars"]["chance"] / 2
    assert (tmp_path / "report.html").read_text().count("<h1>") == 3
    validation = json.loads(figlang("evaluate", model.folder, "--json").stdout)
    assert (
        validation["topic"]["rows"] < validation["stars"]["rows"] == validation["sarcastic"]["rows"]
    )
    assert model.evaluate(label_column="Topic") == model.evaluate()["topic"]


def test_results_nest_by_column_and_one_head_alone_is_not_nested(model, figlang):
    (whole,) = printed_rows(figlang("predict", model.folder, "--text", "great office"))
    assert list(whole) == ["id", *COLUMNS] and whole["topic"]["label"] == "work"
    (alone,) = printed_rows(
        figlang("predict", model.folder, "--text", "great office", "--label-column", "topic")
    )
    assert alone == {"id": 1} | whole["topic"]
    frame = model.predict(pandas.DataFrame({"text": ["great office", ""]}))
    assert frame["stars.score"][0] == whole["stars"]["score"] and frame["topic.label"][1] is None
    explained = json.loads(
        figlang("explain", model.folder, "--text", "great office", "--json").stdout
    )
    assert {name: each["prediction"] for name, each in explained.items()} | {"id": 1} == whole


def test_a_file_that_lacks_a_heads_column_is_not_scored_on_another(model):
    rows = [{"text": row["text"], "sarcastic": row["sarcastic"]} for row in NEW]
    assert model.evaluate(rows, label_column="sarcastic")["rows"] == len(rows)
    with pytest.raises(InputError, match="no column 'topic'"):
        model.evaluate(rows)


def test_the_later_steps_pick_one_head(model, figlang, tmp_path):
    pool = write_posts(tmp_path / "pool.csv", NEW)
    for command in (
        ["tune", "--threshold", 0.99, "--out", "new"],
        ["suggest", pool, "--output", "next.csv"],
        ["audit"],
        ["predict", pool, "--prevalence", 0.1],
        ["evaluate", model.folder],
    ):
        refused = figlang(command[0], model.folder, *command[1:])
        assert refused.returncode == 2 and "sarcastic, topic, stars" in refused.stderr
        assert (
            figlang(
                command[0], model.folder, *command[1:], "--label-column", "sarcastic"
            ).returncode
            == 0
        )
    before, after = (
        each.predict("great agree love") for each in (model, keras_figlang.load("new"))
    )
    assert (before["sarcastic"]["label"], after["sarcastic"]["label"]) == ("yes", "no")
    assert before["topic"] == after["topic"]
    assert set(COLUMNS) < set(pandas.read_csv("next.csv").columns)


def test_columns_of_0_and_1_are_a_label_set_unless_they_are_said_to_be_classes(tmp_path):
    rows = [
        {"text": row["text"], "a": row["sarcastic"] == "yes", "b": row["topic"] == "work"}
        for row in NEW
    ]
    flags = {"label_column": ["a", "b"], "recipe": "linear"}
    assert keras_figlang.train(rows, **flags, out=tmp_path / "set").labels == ("a", "b")
    heads = keras_figlang.train(rows, **flags, kind="classes", metric="f1", out=tmp_path / "heads")
    assert heads.evaluate(rows, include_trained=True)["b"]["metric"] == "f1"


def test_haha_writes_a_whole_submission_that_scores_as_the_run_does(haha, figlang):
    model = keras_figlang.train(task="haha", recipe="linear", data_dir=haha)
    scores = model.evaluate(data_dir=haha, answer="entry.csv")
    entry = json.loads(
        figlang(
            "evaluate", "--task", "haha", "--predictions", "entry.csv", "--data-dir", haha, "--json"
        ).stdout
    )
    assert (
        list(entry)
        == list(scores)
        == ["is_humor", "humor_rating", "humor_mechanism", "humor_target"]
    )
    for name in scores:
        assert entry[name]["metrics"] == pytest.approx(scores[name]["metrics"], abs=1e-5)
    assert model.evaluate(task="haha-target", data_dir=haha) == scores["humor_target"]
    assert (
        model.evaluate(split="validation", data_dir=haha)["humor_rating"]["task"] == "haha-rating"
    )


def test_folds_around_the_shared_network_are_refused(figlang, haha):
    refused = figlang("train", "--task", "haha", "--folds", 2, "--data-dir", haha)
    assert refused.returncode == 2 and "share one network" in refused.stderr


def test_a_row_weighs_nothing_in_a_head_for_which_it_has_no_label():
    from keras_figlang.data.targets import Classes, LabelSet, Score
    from keras_figlang.neural.training.objectives import MultiHeadObjective

    objective = MultiHeadObjective(
        [Classes(names=("a", "b")), Score(low=0, high=5), LabelSet(names=("x",))]
    )
    labels = [("a", None, frozenset()), (None, 3.0, None)]
    targets = objective.soft_targets([Example(0, "", label=label) for label in labels])
    base = objective.loss(targets, np.zeros((2, 4), np.float32)).numpy()
    moved = [
        objective.loss(targets, np.tile(column, (2, 1))).numpy() != base
        for column in np.eye(4, dtype="f")
    ]
    assert np.transpose(moved).tolist() == [[True, True, False, True], [False, False, True, False]]


def test_a_head_at_chance_is_found_beside_one_that_has_learnt():
    from keras_figlang.data.targets import Classes
    from keras_figlang.neural.training.objectives import MultiHeadObjective

    objective = MultiHeadObjective([Classes(names=("a", "b"))] * 2)
    labels = [("ab"[n % 2], "aaab"[n % 4] if n < 40 else None) for n in range(80)]
    targets = objective.soft_targets([Example(0, "", label=label) for label in labels])
    # The second head tells only which rows have a label for it.
    guesses = np.float32([[1, 0]] * 40 + [[0, 5]] * 40)
    assert objective.at_chance(targets, np.hstack([3 * targets[0].gold, guesses])) == [False, True]


def test_one_network_serves_every_head_in_the_package_the_export_and_a_later_run(
    encoders, tmp_path, monkeypatch, caplog
):
    from keras_figlang.neural.inference.ensembles import SharedTrunkEnsemble

    caplog.set_level("INFO", "keras_figlang")
    network = keras_figlang.FineTune(
        encoder=str(encoders["bert"]), epochs=1, turns=0, train_layers=1
    )
    recipe = keras_figlang.Threshold(keras_figlang.Average([network, keras_figlang.Linear()]))
    trained = keras_figlang.train(
        ROWS[:100], label_column=COLUMNS, recipe=recipe, out=tmp_path / "first"
    )
    assert caplog.text.count("Validation: loss") == 1
    model = keras_figlang.load(shutil.move(trained.folder, tmp_path / "moved"))

    calls, predict = [], SharedTrunkEnsemble.predict
    monkeypatch.setattr(
        SharedTrunkEnsemble, "predict", lambda self, rows: calls.append(1) or predict(self, rows)
    )
    expected = model.predict([row["text"] for row in NEW[:5]])
    assert len(calls) == 1
    (served,) = serve(model.folder / "saved_model", [Example(0, row["text"]) for row in NEW[:5]])
    assert (
        served["topic.label"] == [row["topic"]["label"] for row in expected]
        and served["error"] == [""] * 5
    )
    assert served["stars.score"] == pytest.approx(
        [row["stars"]["score"] for row in expected], abs=1e-4
    )

    monkeypatch.setattr("keras_figlang.workflows.finishing._export", lambda run: None)
    gentle = keras_figlang.FineTune(epochs=1, learning_rate=1e-12)
    later = keras_figlang.train(
        NEW, label_column="topic", recipe=gentle, start_from=model, out=tmp_path / "later"
    )
    with np.load(model.folder / "model/network-1/weights.npz") as shared:
        np.testing.assert_allclose(
            weights_of(later.folder)["head/kernel"], shared["head/kernel"][:, 2:5], atol=1e-6
        )


def test_a_stray_value_is_dropped_from_its_own_column_alone(tmp_path):
    rows = [
        {"text": row["text"], "a": 1 + n % 3, "b": 2 + n % 2 if n else 1}
        for n, row in enumerate(NEW)
    ]
    flags = {"label_column": ["a", "b"], "recipe": "linear", "out": tmp_path / "run"}
    with pytest.raises(InputError, match="--unlabelled-value=b=1"):
        keras_figlang.train(rows, **flags)
    assert keras_figlang.train(rows, unlabelled_value="b=1", **flags).labels == {
        "a": ("1", "2", "3"),
        "b": ("2", "3"),
    }


@pytest.mark.parametrize(("mark", "others"), [(-1, [2, 3]), ("NA", ["x", "y"])])
def test_a_warning_advises_a_flag_for_its_own_column(tmp_path, caplog, mark, others):
    rows = [
        {"text": row["text"], "a": n % 3 - 1, "b": [mark, *others][n % 3]}
        for n, row in enumerate(NEW)
    ]
    keras_figlang.train(rows, label_column=["a", "b"], recipe="linear", out=tmp_path / "run")
    assert f"pass --unlabelled-value=b={mark}." in caplog.text


def test_a_head_with_one_dev_row_and_no_test_rows_is_trained_and_the_others_scored(tmp_path):
    sides = ["train"] * 60 + ["dev"] * 15 + ["test"] * 15
    rows = [
        row | {"split": side, "topic": row["topic"] if n <= 60 else None}
        for n, (row, side) in enumerate(zip(NEW, sides, strict=True))
    ]
    file = write_posts(tmp_path / "posts.csv", rows)
    linear = keras_figlang.Linear()
    members = [linear, linear.replace(inverse_regularisation=9.0)]
    recipe = keras_figlang.Threshold(keras_figlang.Average(members, weights="held-out"))
    model = keras_figlang.train(file, label_column=COLUMNS[:2], recipe=recipe, out=tmp_path / "run")
    assert model.evaluate(split="validation")["topic"]["rows"] == 1
    with pytest.raises(InputError, match="Pick another head with --label-column"):
        model.evaluate(split="test")
    other = keras_figlang.load(model.folder, label_column="sarcastic")
    assert other.evaluate(split="test")["rows"] == 15
