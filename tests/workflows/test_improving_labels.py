"""Suggesting rows, training on them, and auditing labels."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import keras_figlang
from keras_figlang import InputError
from keras_figlang.strategies.active_learning import uncertain_and_varied
from keras_figlang.workflows import suggestion
from tests.support.labelled_posts import posts, write_posts

ROWS, POOL = posts(200), posts(300, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    return keras_figlang.train(
        write_posts(folder / "posts.csv", ROWS), recipe="linear", out=folder / "run"
    )


def record(folder):
    return json.loads((Path(folder) / "run.json").read_text())


def test_suggested_rows_are_new_distinct_and_less_certain_than_the_pool(model):
    def certainty(rows):
        return np.mean([abs(each["probabilities"]["yes"] - 0.5) for each in model.predict(rows)])

    chosen = model.suggest([*ROWS, *POOL, *POOL, {"text": "@user"}], 20)
    texts = {row["text"] for row in chosen}
    assert len(texts) == 20 and texts <= {row["text"] for row in POOL}
    assert certainty(chosen) < certainty(POOL) / 2
    assert len(model.suggest([*ROWS, *POOL[:5]], 20)) == 5


def test_near_copies_do_not_crowd_out_other_uncertain_rows():
    texts = [f"buy cheap watches now {n}" for n in range(8)] + ["what a lovely monday", "zzz quiz"]
    assert {8, 9} <= set(uncertain_and_varied(texts, np.arange(10.0), 3, seed=0))


def test_a_large_pool_is_sampled_from_end_to_end_by_the_seed(model, monkeypatch):
    monkeypatch.setattr(suggestion, "SAMPLE_ROWS", 30)
    first, again, other = (
        [row["id"] for row in model.suggest(POOL, 100, seed=n)] for n in (1, 1, 2)
    )
    assert first == again != other and len(first) == 30 and min(first) < 100 < 200 < max(first)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_the_labelled_file_goes_back_into_training_and_never_into_validation(
    model, figlang, tmp_path, suffix
):
    pool = [
        {"text": f"={row['text']} é", "context": [f"turn {n}", "b"]} for n, row in enumerate(POOL)
    ]
    file, first = Path(f"next.{suffix}"), model.folder.with_name("posts.csv")
    chosen = model.suggest(pool, 30, output=file)
    assert (
        "may hold someone's labels"
        in figlang("suggest", model.folder, first, "--output", file).stderr
    )
    read, write = {
        "csv": (
            pandas.read_csv,
            lambda table: table.to_csv(file, index=False, sep=";", encoding="cp1252"),
        ),
        "xlsx": (
            lambda file: pandas.read_excel(file).assign(text=lambda t: "'" + t.text),
            lambda table: table.to_excel(file, index=False),
        ),
        "jsonl": (
            lambda file: pandas.read_json(file, lines=True),
            lambda table: table.to_json(file, orient="records", lines=True),
        ),
        "parquet": (pandas.read_parquet, lambda table: table.to_parquet(file)),
    }[suffix]
    write(read(file).assign(sarcastic=["Yes", "NO", None] * 10))
    trained = figlang(
        "train", "--data", first, "--data", file, "--recipe", "linear", "--folds", 2, "--out", "new"
    )
    assert "200 training rows (20 suggested), 20 validation rows, 10 unlabelled" in trained.stderr
    assert record("new")["validation_rows"] == record(model.folder)["validation_rows"]
    with np.load("new/held_out.npz") as held_out:
        assert len(held_out["gold"]) == len(ROWS)
    labelled = [
        row | {"sarcastic": label}
        for row, label in zip(chosen, ["yes", "no", None] * 10, strict=True)
    ]
    same = keras_figlang.train(first, labelled, recipe="linear", out="same")
    assert record("new")["settings"]["data"] == record(same.folder)["settings"]["data"]
    assert (
        keras_figlang.compare([model, "new"])["rows"]
        == keras_figlang.load("new").evaluate()["rows"]
        == 20
    )


def test_suggested_rows_are_no_sample_to_score_on_wherever_they_stand(model, tmp_path, caplog):
    marked = [row | {"Figlang suggested": "yes"} for row in POOL]
    assert model.evaluate([*marked, *posts(50, seed=3)])["rows"] == 50
    with pytest.raises(InputError, match="at random"):
        keras_figlang.train(marked, recipe="linear", out=tmp_path / "run")
    replies = [row | {"context": [ROWS[n]["text"]]} for n, row in enumerate(marked[:200])]
    mixed = keras_figlang.train([*replies, *ROWS], recipe="linear", out=tmp_path / "run")
    assert min(record(mixed.folder)["validation_rows"]) >= 200
    assert "Dropping 20 suggested rows" in caplog.text


def test_a_further_file_has_columns_and_splits_of_its_own(figlang, tmp_path):
    first = write_posts(tmp_path / "a.csv", ROWS, ["text", "sarcastic"])
    rows = [{"Body": row["text"], "label": row["sarcastic"], "split": "test"} for row in POOL[:40]]
    model = keras_figlang.train(first, write_posts(tmp_path / "b.csv", rows), recipe="linear")
    assert model.evaluate(split="test")["rows"] == 40
    assert "holds rows" in figlang("predict", model.folder, first, "--output", "b.csv").stderr


@pytest.mark.parametrize(("folds", "method"), [(1, "linear model"), (3, "run's folds")])
def test_an_audit_finds_flipped_labels_and_conflicting_copies(figlang, tmp_path, folds, method):
    rows, flipped = posts(200, noise=0), [3, 50, 120, 199]
    for number in flipped:
        rows[number]["sarcastic"] = {"yes": "no", "no": "yes"}[rows[number]["sarcastic"]]
    rows += [
        {"text": f"{start}=Who knows", "sarcastic": label}
        for start, label in [("", "yes"), ("RT @a: ", "no")]
    ]
    model = keras_figlang.train(write_posts(tmp_path / "a.csv", rows), recipe="linear", folds=folds)
    found = json.loads(
        figlang("audit", model.folder, "--count", 4, "--json", "--output", "out.csv").stdout
    )
    assert method in found["method"] and found["rows"] == 202
    assert {row["where"].rpartition(" ")[2] for row in found["suspects"]} == {
        str(n + 2) for n in flipped
    }
    assert [[row["id"] for row in group] for group in found["conflicts"]] == [[201, 202]]
    table = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert len(table) == 6 and table[4]["text"] == "'=Who knows"
    assert "labelled yes" in figlang("audit", model.folder).stdout


def test_a_score_is_audited_by_its_error_and_suggested_for_by_variety(tmp_path):
    rows = posts(150)
    rows[7]["stars"] = 9.5
    model = keras_figlang.train(rows, label_column="stars", recipe="linear", out=tmp_path / "run")
    assert model.audit(rows, 1)["suspects"][0]["id"] == 8
    assert len(model.suggest(POOL, 10)) == 10


def test_suggested_rows_have_no_say_in_the_labels_the_sample_or_the_slices(tmp_path):
    names = {"yes": "abuse", "no": "fine"}
    rows = [
        row | {"label": names[row["sarcastic"]]}
        for row in ROWS[:190]
        if row["sarcastic"] == "no" or row["stars"] < 3
    ]
    more = [
        {"text": row["text"], "label": "abuse", "figlang_suggested": "yes"} for row in POOL[:100]
    ]
    files = write_posts(tmp_path / "a.csv", rows), write_posts(tmp_path / "b.csv", more)
    first, second = (
        keras_figlang.train(*files[:count], recipe="linear", limit=100, out=tmp_path / str(count))
        for count in (1, 2)
    )
    assert first.labels == second.labels == ("fine", "abuse")
    assert record(first.folder)["validation_rows"] == record(second.folder)["validation_rows"]
    assert "work" in second.evaluate(by="topic")["slices"]
    with pytest.raises(InputError, match="row 1: unknown label 'abuse; fine'"):
        keras_figlang.train(rows, [more[0] | {"label": "abuse; fine"}], recipe="linear")
    with pytest.raises(InputError, match="Spell them alike"):
        keras_figlang.train(rows, POOL, recipe="linear")


def test_mending_suspects_leaves_the_scored_rows_alone_and_the_runs_comparable(tmp_path):
    rows = [
        row | {"split": "test" if n < 40 else "train"}
        for n, row in enumerate(posts(300, noise=0.5))
    ]
    first = keras_figlang.train(
        write_posts(tmp_path / "a.csv", rows), recipe="linear", out=tmp_path / "first"
    )
    unsplit = [{"text": row["text"], "sarcastic": row["sarcastic"]} for row in rows]
    suspects = {row["id"] - 1: row["predicted"] for row in first.audit(unsplit, 300)["suspects"]}
    assert len(suspects) > 50 and suspects.keys().isdisjoint(
        [*range(40), *record(first.folder)["validation_rows"]]
    )
    write_posts(
        tmp_path / "a.csv",
        [row | {"sarcastic": suspects.get(n, row["sarcastic"])} for n, row in enumerate(rows)],
    )
    assert keras_figlang.compare([first, first])["rows"] == len(
        record(first.folder)["validation_rows"]
    )
    with pytest.raises(InputError, match="must say train, dev or test"):
        first.audit([rows[0] | {"split": "holdout"}, *rows[1:]])
