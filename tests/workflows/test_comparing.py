"""Several runs, slices, seeds, and columns that go along."""

import csv
import datetime
import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import keras_figlang
from keras_figlang import InputError
from tests.support.files import printed_rows, write_jsonl
from tests.support.labelled_posts import posts, write_posts

ROWS = posts(600)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    good = keras_figlang.train(
        write_posts(folder / "a.csv", ROWS[:200]), recipe="linear", out=folder / "good"
    )
    scrambled = [row | {"sarcastic": ROWS[n]["sarcastic"]} for n, row in enumerate(ROWS[150:300])]
    return good, keras_figlang.train(scrambled, recipe="linear", positive="no", out=folder / "poor")


def test_runs_are_compared_on_rows_that_none_was_trained_on(models, figlang, tmp_path):
    file, (good, poor) = write_posts(tmp_path / "all.csv", ROWS), models
    found = json.loads(
        figlang("evaluate", good.folder, poor.folder, "--data", file, "--json").stdout
    )
    assert 300 < found["rows"] < 340 and found == keras_figlang.compare(models, file)
    new = keras_figlang.compare(models, ROWS[300:], by="topic")
    first, second = new["runs"]
    assert [first["score"], second["score"]] == [
        m.evaluate(ROWS[300:])["metrics"]["macro_f1"] for m in models
    ]
    low, high = second["difference_interval"]
    assert low < second["difference"] == second["score"] - first["score"] < high < 0
    assert sum(part["rows"] for part in new["slices"].values()) == 300
    printed = figlang("evaluate", good.folder, poor.folder, good.folder, "--data", file).stdout
    assert "Paired interval" in printed and "+0.00 to +0.00" in printed


def test_runs_of_other_labels_are_not_compared(models, tmp_path):
    topics = keras_figlang.train(
        ROWS[:60], label_column="topic", recipe="linear", out=tmp_path / "run"
    )
    with pytest.raises(InputError, match="other labels"):
        keras_figlang.compare([models[0], topics], ROWS[300:])


def test_each_slice_scores_as_its_rows_do_alone(models, figlang, tmp_path):
    rows = [
        row | {"topic": row["topic"].upper()} if n % 2 else row for n, row in enumerate(ROWS[300:])
    ]
    rows[0], rows[1] = rows[0] | {"topic": " "}, rows[1] | {"topic": "<b>"}
    pandas.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
    slices = models[0].evaluate(tmp_path / "rows.parquet", by="Topic", report=tmp_path / "r.html")[
        "slices"
    ]
    slices = {name.casefold(): part for name, part in slices.items()}
    assert slices.keys() == {"work", "sport", "food", "(empty)", "<b>"}
    alone = models[0].evaluate([row for row in rows if row["topic"].casefold() == "work"])
    assert (slices["work"]["rows"], slices["work"]["metrics"]) == (alone["rows"], alone["metrics"])
    assert "&lt;b&gt;" in (tmp_path / "r.html").read_text()
    assert "sport" in figlang("evaluate", models[0].folder, "--by", "topic", "--no-report").stdout
    for column, cause in [("nowhere", "no column"), ("text", "at most 100")]:
        with pytest.raises(InputError, match=cause):
            models[0].evaluate(ROWS[300:], by=column)


def test_a_built_in_task_is_sliced_by_its_own_columns(linear_run):
    for split in ("test", "validation"):
        found = keras_figlang.load(linear_run).evaluate(split=split, by="label")
        rows = {name: part["rows"] for name, part in found["slices"].items()}
        assert rows == {name: part["rows"] for name, part in found["by_label"].items()}


def test_seeds_are_runs_of_their_own_with_a_mean_and_a_spread(figlang, tmp_path):
    file = write_posts(tmp_path / "a.csv", ROWS[:200])
    printed = figlang(
        "train", "--data", file, "--recipe", "linear", "--seed", 4, "--seeds", 2, "--out", "runs"
    )
    models, found = keras_figlang.train_seeds(file, recipe="linear", seed=4, seeds=2, out="runs")
    assert [model.folder for model in models] == [Path("runs/seed-4"), Path("runs/seed-5")]
    scores = [model.evaluate()["metrics"]["macro_f1"] for model in models]
    assert found["scores"] == scores and scores[0] != scores[1]
    for figure in (np.mean(scores), np.std(scores, ddof=1)):
        assert f"{100 * figure:.2f}" in printed.stdout


def test_kept_columns_come_through_and_never_replace_a_result(models, figlang, tmp_path):
    rows = [
        {
            "id": "a",
            "text": "great love",
            "label": "gold",
            "input_label": 1,
            "when": datetime.date(2020, 1, 2),
        },
        {"id": "b", "text": "", "label": "=1+1", "input_label": 2, "when": None},
    ]
    pandas.DataFrame(rows).to_parquet(tmp_path / "in.parquet")
    first, second = printed_rows(
        figlang("predict", models[0].folder, "in.parquet", "--keep", "all")
    )
    assert first == models[0].predict(rows[0]) | {
        "text": "great love",
        "input_input_label": "gold",
        "input_label": 1,
        "when": "2020-01-02",
    }
    assert second["error"] and second["input_label"] == 2
    for suffix, read in [
        ("parquet", pandas.read_parquet),
        ("xlsx", pandas.read_excel),
        ("csv", pandas.read_csv),
    ]:
        figlang(
            "predict",
            models[0].folder,
            "in.parquet",
            "--keep",
            "Label",
            "--keep",
            "input_label",
            "--output",
            f"o.{suffix}",
        )
        table = read(f"o.{suffix}")
        assert list(table.columns[:4]) == ["id", "input_input_label", "input_label", "label"]
        assert table.iloc[1, 1:3].tolist() == ["'" * (suffix == "csv") + "=1+1", 2]
    frame = models[0].predict(pandas.DataFrame(rows), keep="input_label")
    assert frame["input_label"].tolist() == [1, 2]


def test_fields_that_come_late_or_are_nested_or_in_a_thread_are_kept(models, figlang, tmp_path):
    rows = [
        {"id": n, "text": "great", "parent_id": n - 1 or None, "user": {"name": f"u{n}"}}
        for n in range(1, 600)
    ]
    file = write_jsonl(tmp_path / "in.jsonl", [*rows, {"id": 600, "text": "noted", "late": [1]}])
    assert (
        printed_rows(figlang("predict", models[0].folder, file, "--keep", "user.name"))[4][
            "user.name"
        ]
        == "u5"
    )
    assert (
        figlang("predict", models[0].folder, file, "--keep", "all", "--output", "o.csv").returncode
        == 0
    )
    *_, before, last = csv.DictReader(Path("o.csv").read_text().splitlines())
    assert (last["late"], before["user"]) == ("[1]", '{"name": "u599"}')
    streamed = figlang("predict", models[0].folder, file, "--keep", "all", "--output-format", "csv")
    assert streamed.returncode == 2 and "'late'" in streamed.stderr


def test_each_run_reads_the_columns_that_it_was_trained_on(tmp_path):
    rows = [
        {"text": f"reply {n}", "context": row["text"], "label": row["sarcastic"]}
        for n, row in enumerate(ROWS)
    ]
    blind, seeing = (
        keras_figlang.train(rows[:200], recipe="linear", context_column=name, out=tmp_path / name)
        for name in ("none", "context")
    )
    alone = [model.evaluate(rows[200:])["metrics"]["macro_f1"] for model in (blind, seeing)]
    for order in (1, -1):
        found = keras_figlang.compare([blind, seeing][::order], rows[200:])["runs"]
        assert [run["score"] for run in found][::order] == alone and alone[1] > alone[0] + 0.2


def test_a_first_label_that_is_mapped_to_yes_is_the_positive_one(models, tmp_path):
    model = keras_figlang.load(models[0], labels={"no": "SARCASM", "yes": "NOT_SARCASM"})
    assert model.explain("great").label == "SARCASM"
    assert model.tune(tmp_path / "new", threshold=0.6).operating_point["label"] == "SARCASM"
    assert model.evaluate()["by_label"]["SARCASM"] == models[0].evaluate()["by_label"]["no"]
    scores = model.evaluate(task="demo")
    assert scores["metrics"]["f1"] == scores["by_label"]["SARCASM"]["f1"]
