"""Small files that once gave a wrong result, each standing for a kind. Their text is invented."""

import csv
import json
import re
import shlex
from pathlib import Path

import pandas
import pytest

import keras_figlang
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.errors import InputError
from tests.support.files import printed_rows, write_csv

FILES = Path(__file__).parent / "files"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("cases") / "run"
    return keras_figlang.train(FILES / "base.csv", recipe="linear", out=out)


@pytest.fixture
def train(figlang):
    return lambda name, *flags: figlang(
        "train", "--recipe", "linear", "--out", "run", "--data", FILES / name, *flags
    )


def examples(name, **columns):
    with open_posts(DataFile(FILES / name), ColumnChoice(Columns(**columns))) as posts:
        return [post.example for post in posts.rows]


def task(name, kind=None):
    return OwnTask.of(DataFile(FILES / name), ColumnChoice(), LabelOptions(kind))


def counts(task):
    totals = task.target.encode(task.examples).sum(axis=0).tolist()
    return dict(zip(task.target.names, totals, strict=True))


def refusal(result):
    assert result.returncode == 2, result.stderr
    return result.stderr


def advised(message, flag):
    return shlex.split(re.search(rf"{flag}[ =][^\s,]*[^\s,.]", message)[0])


def test_retweets_with_random_labels_score_near_chance(train, figlang):
    assert train("retweets_random_labels.csv").returncode == 0
    found = json.loads(figlang("evaluate", "run", "--json").stdout)
    low, high = found["intervals"]["macro_f1"]
    assert low < found["chance"] < high < 0.75


def test_a_shuffled_copy_of_the_training_file_is_scored_on_the_held_out_rows_alone(model):
    found, held_out = model.evaluate(FILES / "base_shuffled.csv"), model.evaluate()["rows"]
    assert found["rows"] == found["validation_rows"] == held_out
    assert found["trained_on_rows"] == len(examples("base.csv")) - held_out


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("valid_utf8.csv", ["MÉXICO"]),
        ("tweets.js", ["11"]),
        ("data_wrapper.json", [1, 2]),
        ("stray_cr.tsv", [str(number) for number in range(1, 49)]),
        ("joined_boms.jsonl", list(range(1, 49))),
    ],
)
def test_each_row_gets_one_result(model, name, ids):
    results = model.predict(FILES / name)
    assert [row["id"] for row in results] == ids and all(row["label"] for row in results)


@pytest.mark.parametrize(
    ("name", "message"),
    [("stray_byte.csv", "mixes UTF-8 .* line 14"), ("web_page.csv", "is a web page")],
)
def test_a_file_that_cannot_be_read_rightly_is_refused(model, name, message):
    with pytest.raises(InputError, match=message):
        model.predict(FILES / name)


def test_another_alphabets_encoding_is_named(figlang, model):
    command = ["predict", model.folder, FILES / "cp1251.csv"]
    flag = advised(refusal(figlang(*command)), "--encoding")
    assert [row["id"] for row in printed_rows(figlang(*command, *flag))] == ["дождь", "поезд"]


def test_the_words_after_a_link_are_read(tmp_path):
    rows = [{"text": f"看{n} {t}", "label": t} for n in range(20) for t in ("太好笑了", "下雨")]
    model = keras_figlang.train(rows, recipe="linear", out=tmp_path / "run")
    with_words, without = model.predict(FILES / "chinese_link.csv")
    assert with_words["probabilities"]["太好笑了"] > without["probabilities"]["太好笑了"]


def test_two_english_rows_do_not_make_a_file_english():
    assert not task("mostly_chinese.csv").is_english and task("base.csv").is_english


def test_quotes_and_returns_inside_a_post_stay():
    assert examples("quoted_post.tsv")[0].response == '"Best day ever"'
    assert examples("stray_cr.tsv")[5].response == "I am tired of the \rhomework today"


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("funny_unfunny.csv", None, {"unfunny": 20, "funny": 20}),
        ("multi_hot.csv", None, {"1": 24, "2": 24, "3": 24}),
        ("label_set_1_2.csv", "label-set", {"1": 16, "2": 24, "3": 16}),
        ("doccano_hash.csv", None, {"hyperbole": 24, "literal": 24, "sarcasm": 24}),
        ("doccano_hash.csv", "label-set", {"hyperbole": 24, "literal": 24, "sarcasm": 24}),
        ("classlabel.parquet", None, {"plain": 24, "sarcastic": 24}),
        ("merged_cells.xlsx", None, {"plain": 24, "sarcastic": 24}),
    ],
)
def test_the_labels_and_their_order(name, kind, expected):
    assert list(counts(task(name, kind)).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("label_set_1_2.csv", None, "line 5: '1,2' .* --kind label-set or --kind score"),
        ("prodigy_binary.jsonl", None, "line 2: the answer is 'reject'"),
        ("code_labels.csv", "classes", "'1.1' and '1.10'"),
    ],
)
def test_ambiguous_labels_are_refused(name, kind, message):
    with pytest.raises(InputError, match=message):
        task(name, kind)


def test_the_advice_for_those_works(train, tmp_path):
    lines = (FILES / "prodigy_binary.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "a.jsonl").write_text("".join(line for line in lines if "accept" in line))
    (tmp_path / "b.jsonl").write_text("".join(line for line in lines if "SARCASTIC" in line))
    codes = re.sub(r",(?=\d)", ",c", (FILES / "code_labels.csv").read_text())
    (tmp_path / "c.csv").write_text(codes)
    assert counts(task(tmp_path / "a.jsonl")) == {"LITERAL": 12, "SARCASTIC": 12}
    flags = [*advised(refusal(train(tmp_path / "b.jsonl")), "--label-column"), "--dry-run"]
    assert "the positive one is accept" in train(tmp_path / "b.jsonl", *flags).stdout
    assert task(tmp_path / "c.csv").target.names == ("c1.1", "c1.10", "c2.1")


def test_one_is_the_class_that_is_called_positive(figlang, train):
    train("posneg_train.csv")
    scored = figlang("evaluate", "run", "--data", FILES / "posneg_as_01.csv", "--json")
    assert printed_rows(scored)[0]["metrics"]["macro_f1"] == 1


def test_a_stray_label_is_dropped_or_kept(figlang, train):
    flag = advised(refusal(train("stray_label.csv")), "--unlabelled-value")
    assert "3 classes" in train("stray_label.csv", "--keep-rare-labels", "--dry-run").stdout
    assert "3 unlabelled" in train("stray_label.csv", *flag).stderr
    assert printed_rows(figlang("evaluate", "run", "--json"))[0]["metrics"]["macro_f1"] == 1


def test_minus_one_may_mean_no_label(train):
    flag = advised(train("minus_one_unlabelled.csv", "--dry-run").stderr, "--unlabelled-value")
    plan = train("minus_one_unlabelled.csv", "--dry-run", *flag)
    assert "24 unlabelled" in plan.stdout and "2 classes" in plan.stdout
    assert "is read as a label" not in plan.stderr


def test_a_negative_number_is_no_formula(figlang, train, tmp_path):
    assert "is read as a label" not in train("minus_one_labels.csv").stderr
    figlang("predict", "run", FILES / "minus_one_labels.csv", "--output", "o.csv")
    with (tmp_path / "o.csv").open() as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"-1", "1"}


def test_a_post_is_not_taken_for_the_header(model):
    with pytest.raises(InputError, match="Its columns: 'Feedback'"):
        model.predict(FILES / "rows_dropped.csv")
    assert len(model.predict(FILES / "rows_dropped.csv", text_column="Feedback")) == 5
    assert len(model.predict(FILES / "rows_dropped.csv", no_header=True)) == 6


def test_an_empty_cell_keeps_its_place(model):
    results = model.predict(FILES / "blank_row.csv")
    assert [(row["id"], "error" in row) for row in results] == [(1, False), (2, True), (3, False)]


def test_paths_reach_nested_fields(figlang, train):
    label = "annotations.result.value.choices"
    message = refusal(train("label_studio_full.json"))
    assert "'data.text'" in message and repr(label) in message
    flags = ["--text-column", "data.text", "--label-column", label, "--kind", "classes"]
    assert "Literal (24), Sarcastic (24)" in train("label_studio_full.json", *flags).stderr
    assert len(printed_rows(figlang("predict", "run", FILES / "label_studio_full.json"))) == 48
    assert len(printed_rows(figlang("predict", "run", FILES / "base.csv"))) == 40
    assert figlang("evaluate", "run").returncode == 0


def test_a_run_remembers_that_its_file_had_no_header(figlang, train, tmp_path):
    flags = ["--text-column", 3, "--label-column", 2]
    assert "--no-header" in refusal(train("headerless.tsv"))
    assert "--no-header" in refusal(train("headerless.tsv", *flags))
    assert "0 (24), 1 (24)" in train("headerless.tsv", "--no-header", *flags).stderr
    assert figlang("evaluate", "run").returncode == 0
    assert len(printed_rows(figlang("predict", "run", FILES / "headerless.tsv"))) == 48
    named = write_csv(tmp_path / "a.csv", [["id", "text", "3"], [3, "Oh great", 2], [2, "a", 3]])
    assert [row["id"] for row in printed_rows(figlang("predict", "run", named))] == ["3", "2"]


def test_the_id_column_is_the_one_that_parents_point_into():
    assert sum(bool(row.context) for row in task("two_id_columns.csv").examples) == 24


@pytest.mark.parametrize("name", ["reply_to.jsonl", "nested_replies.jsonl"])
def test_only_a_reply_has_context(name):
    first, second, *others = (row.context for row in examples(name))
    assert second == ("The lift is out of order again",) and not any([first, *others])


def test_predict_names_the_column_that_it_read(figlang, model):
    assert "text: comment" in figlang("predict", model.folder, FILES / "title_comment.csv").stderr


def test_an_array_must_be_one_column(model):
    frame = pandas.read_csv(FILES / "base.csv")
    assert model.predict(frame[["text"]].values) == model.predict(list(frame["text"]))
    for rows in (frame.values, list(frame.values)):
        with pytest.raises(InputError, match=r"one column|A row must be"):
            model.predict(rows)


def test_a_frames_columns_may_be_numbers(tmp_path, model):
    frame = pandas.read_csv(FILES / "base.csv").set_axis([0, 1], axis=1)
    out = tmp_path / "run"
    trained = keras_figlang.train(frame, text_column=0, label_column=1, recipe="linear", out=out)
    assert trained.predict(frame)["label"].tolist() == frame[1].tolist()
