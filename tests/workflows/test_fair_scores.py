"""No score comes from rows that the run learnt from, or chose its thresholds on."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_figlang
from keras_figlang import InputError
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.runs.run import Run
from keras_figlang.strategies import k_fold
from tests.runs.test_format_2 import lay_out
from tests.support.files import printed_rows, write_csv, write_jsonl
from tests.support.recording import Recording

LINEAR = ["--recipe", "linear", "--out", "run"]
SYLLABLES = ["ba", "ko", "lun", "mi", "pi", "ren", "sol", "tu", "vo", "dak"]


def noise(count, seed=0):
    """Texts that say nothing of their labels."""
    draw = random.Random(seed)
    words = [["".join(draw.choices(SYLLABLES, k=3)) for _ in range(8)] for _ in range(count)]
    return [{"text": " ".join(row), "label": draw.randrange(2)} for row in words]


def marked(rows, split):
    return [row | {"split": split} for row in rows]


def texts(rows):
    return {row["text"] if isinstance(row, dict) else row.response for row in rows}


@pytest.fixture
def recorded(monkeypatch, tmp_path):
    """Trains a recording student with a pool, and returns what each stage was shown."""
    monkeypatch.setattr(Recording, "fitted", {})
    part = {"kind": "recording"}
    recipe = {"kind": "distil", "teacher": part, "student": part, "unlabelled": True}

    def train(data, **options):
        keras_figlang.train(data, recipe=recipe, out=tmp_path / "run", **options)
        return Recording.fitted["student"]

    return train


def test_a_split_column_is_followed_and_test_rows_reach_no_stage(recorded, caplog):
    train, dev, test, pool = (noise(30, seed) for seed in range(4))
    copies = [row | {"text": f"RT @fan: {row['text']}"} for row in (dev[0], test[0], test[1])]
    replies = [train[0] | {"context": [test[2]["text"]]}, *train[1:]]
    unlabelled = [{"text": row["text"]} for row in (*pool, test[3])]
    rows = [*marked(test, "Test"), *marked(replies + copies, "train"), *marked(dev, "val")]
    data = recorded([*rows, {"text": "a test post", "split": "test"}], unlabelled=unlabelled)
    assert (texts(data.train), texts(data.validation)) == (texts(train), texts(dev))
    assert texts(data.unlabelled) == texts(pool)
    assert "Dropping 3 training rows that repeat a dev or test row" in caplog.text


def test_without_dev_rows_a_tenth_of_the_training_rows_is_held_out(recorded):
    train, test = noise(100), noise(50, 1)
    data = recorded([*marked(train, "train"), *marked(test, "test")])
    assert texts([*data.train, *data.validation]) == texts(train) and len(data.validation) == 10


def test_evaluate_scores_the_test_rows_of_the_training_file(figlang, tmp_path):
    """Only in training does the first word give the label away."""
    told = [row | {"text": f"cue{row['label']} {row['text']}"} for row in noise(200)]
    rows = [*marked(told, "train"), *marked(noise(300, 1), "test")]
    figlang("train", "--data", write_jsonl(tmp_path / "all.jsonl", rows), *LINEAR)
    (test,) = printed_rows(figlang("evaluate", "run", "--split", "test", "--json"))
    assert test["rows"] == 300 and test["metrics"]["macro_f1"] < 0.6
    assert "has no dev set" in figlang("evaluate", "run", "--split", "dev").stderr
    other = figlang("train", "--data", "all.jsonl", "--split-column", "none", *LINEAR)
    assert "holds a different run" in other.stderr


def test_a_dev_file_is_the_validation_set_of_a_run_and_of_its_student(figlang, tmp_path):
    train, dev = noise(60), noise(25, 1)
    write_jsonl(tmp_path / "train.jsonl", [*train, dev[0]])
    write_csv(tmp_path / "dev.csv", [["Text", "Label"], *(row.values() for row in dev)])
    result = figlang("train", "--data", "train.jsonl", "--dev", "dev.csv", *LINEAR)
    assert "60 training rows, 25 validation rows" in result.stderr
    for flags in ([], ["--split", "dev"], ["--data", "dev.csv"]):
        assert printed_rows(figlang("evaluate", "run", "--json", *flags))[0]["rows"] == 25
    plan = figlang("train", "--teacher", "run", "--dry-run").stdout
    assert "60 training rows, 25 validation rows" in plan
    assert (
        "rows that the run was trained with"
        in figlang("evaluate", "run", "--data", "train.jsonl", "--report", "dev.csv").stderr
    )
    (tmp_path / "dev.csv").unlink()
    assert "The dev data of run is no longer at" in figlang("evaluate", "run").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": noise(20), "dev": noise(20)}, "No row is left after dropping"),
        ({"task": "demo", "dev": noise(20)}, "--dev goes with --data"),
        (
            {"data": marked(noise(20), "train") + marked(noise(9, 1), "dev"), "dev": noise(9, 2)},
            "marks dev rows already",
        ),
    ],
)
def test_a_split_that_cannot_be_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        keras_figlang.train(recipe="linear", **options)


def test_retweets_of_random_labels_score_near_chance(tmp_path):
    rows = noise(600)
    rows += [row | {"text": f"RT @fan: {row['text']}"} for row in rows]
    model = keras_figlang.train(rows, recipe="linear", out=tmp_path / "run")
    assert model.evaluate(rows, split="validation")["metrics"]["macro_f1"] < 0.62


def test_random_labels_score_at_chance_though_a_threshold_was_chosen(tmp_path):
    fair, flattering = [], []
    for seed in range(30):
        rows = noise(200, seed)
        model = keras_figlang.train(rows, recipe="linear", out=tmp_path / str(seed))
        scores = model.evaluate(rows, split="validation")
        fair.append(scores["metrics"]["macro_f1"])
        flattering.append(model.evaluate(rows)["metrics"]["macro_f1"])
        assert scores["chance"] == pytest.approx(0.5)
        assert f"| {100 * fair[-1]:.2f} |" in (model.folder / "model_card.md").read_text()
    assert np.mean(fair) < 0.52 and np.mean(flattering) > np.mean(fair) + 0.03


def test_trained_rows_are_counted_and_left_out(figlang, tmp_path):
    rows, new = noise(100), noise(7, 1)
    figlang("train", "--data", write_jsonl(tmp_path / "a.jsonl", rows), *LINEAR)
    held_out = Run.open(Path("run")).record.validation_rows
    (tmp_path / "a.jsonl").unlink()
    mixed = [row | {"text": row["text"].upper()} for row in reversed(rows)]
    mixed += [*new, {"text": "@ann https://t.co/x", "label": 1}]
    command = ["evaluate", "run", "--data", write_jsonl(tmp_path / "b.jsonl", mixed)]
    (found,) = printed_rows(figlang(*command, "--json"))
    counts = [found[f"{name}rows"] for name in ("", "trained_on_", "validation_", "unreadable_")]
    assert counts == [17, 90, 10, 1]
    assert "90 rows that the run was trained on: left out" in figlang(*command).stdout
    assert printed_rows(figlang(*command, "--json", "--include-trained"))[0]["rows"] == 107
    write_jsonl(command[-1], [row for n, row in enumerate(rows) if n not in held_out])
    refused = figlang(*command)
    assert refused.returncode == 2 and "--include-trained" in refused.stderr


def test_a_student_knows_its_teachers_rows_and_validates_on_none_of_them(tmp_path):
    first, second = noise(100), noise(100, 1)
    teacher = keras_figlang.train(first, recipe="linear", out=tmp_path / "teacher")
    taught = {"kind": "run", "folder": str(teacher.folder)}
    recipe = {"kind": "distil", "teacher": taught, "student": "linear"}
    rows = first[:50] + second
    student = keras_figlang.train(rows, recipe=recipe, out=tmp_path / "student", seed=3)
    shutil.rmtree(teacher.folder)
    held_out = Run.open(student.folder).record.validation_rows
    assert len(held_out) == 15 and student.evaluate(first)["trained_on_rows"] >= 90
    assert student.evaluate([rows[n] for n in held_out])["trained_on_rows"] == 0


def test_an_official_test_set_is_scored_whole(figlang, tmp_path):
    rows = [{"text": row.response, "label": row.label} for row in TASKS["demo"].read("test")]
    rows += [{"text": "<URL>", "label": "SARCASM"}]
    write_jsonl(tmp_path / "sarcasm_detection_shared_task_reddit_testing.jsonl", rows)
    write_jsonl(tmp_path / "sarcasm_detection_shared_task_reddit_training.jsonl", rows[:-1])
    figlang("train", "--task", "reddit", "--data-dir", ".", *LINEAR)
    flags = ["--data-dir", ".", "--answer", "answer.txt", "--json"]
    (found,) = printed_rows(figlang("evaluate", "run", *flags))
    assert (found["rows"], found["unreadable_rows"]) == (81, 1) and found["trained_on_rows"] > 60
    assert (tmp_path / "answer.txt").read_text().count("SARCASM") == 81


def test_a_run_of_format_2_finds_its_rows_in_its_training_file(tmp_path):
    lay_out(tmp_path, "linear")
    model = keras_figlang.load(tmp_path / "linear")
    rows = list(map(json.loads, (tmp_path / "posts.jsonl").read_text().splitlines()))[::-1]
    assert model.evaluate(rows)["trained_on_rows"] >= 54
    (tmp_path / "posts.jsonl").unlink()
    assert "does not record its rows" in model.evaluate(rows)["note"]


def test_a_resumed_run_keeps_its_stored_folds(tmp_path, monkeypatch):
    monkeypatch.setattr(Recording, "fitted", {})
    options = {"recipe": {"kind": "recording"}, "folds": 2, "out": tmp_path / "run"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recording, "stop_at", "fold-2")
        keras_figlang.train(noise(60), **options)
    monkeypatch.setattr(k_fold, "folds", lambda rows, *_, **__: np.arange(len(rows)) % 2)
    keras_figlang.train(noise(60), **options)
    assert not texts(Recording.fitted["fold-1"].train) & texts(Recording.fitted["fold-2"].train)
