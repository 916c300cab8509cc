import csv
import io

import numpy as np
import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.haha import TARGETS, format_submission, read_submission, read_tweets
from keras_figlang.errors import InputError

GOLD = [
    ["id", "text", "is_humor", "votes_no", "humor_rating", "humor_mechanism", "humor_target"],
    ["t1", "NULL", "0", "5", "NULL", "", ""],
    ["t2", '- ¿Sí?\n\n- "No", señor; no', "1", "0", "2.5", "irony", "women ; lgbt "],
    ["t3", "sin blanco", "1", "1", "1", "absurd", ""],
    ["t4", "sin anotar", "1", "2", "3", "", ""],
]
HEADER = "id,is_humor,humor_rating,humor_mechanism,humor_target\n"


def saved(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(column, text=None, encoding="utf-8", humorous_only=False):
        (tmp_path / "gold.csv").write_bytes((text or saved(GOLD)).encode(encoding))
        return read_tweets(tmp_path / "gold.csv", column, humorous_only=humorous_only)

    return read


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("is_humor", ["NOT_HUMOR", "HUMOR", "HUMOR", "HUMOR"]),
        ("humor_rating", [None, 2.5, 1.0, 3.0]),
        ("humor_mechanism", [None, "irony", "absurd", None]),
        ("humor_target", [None, {"women", "lgbt"}, set(), None]),
    ],
)
def test_only_the_text_is_input_and_not_annotated_is_not_no_target(read, column, labels):
    expected = [
        Example(row[0], row[1], (), label) for row, label in zip(GOLD[1:], labels, strict=True)
    ]
    assert read(column) == expected
    assert read(column, humorous_only=True) == expected[1:]


def test_a_row_that_is_not_annotated_cannot_be_encoded_as_no_target(read):
    with pytest.raises(ValueError, match="not annotated"):
        TARGETS["humor_target"].encode(read("humor_target"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_a_file_from_a_spreadsheet_reads_alike(read, encoding, delimiter):
    header = [name.upper().replace("_", " ") for name in GOLD[0]]
    joke = [*GOLD[2][:4], "2,5", "Irony", "Women; LGBT"]
    rows = [["My tweets"], [], header, GOLD[1], [""] * 7, joke, *GOLD[3:]]
    for column in TARGETS:
        assert read(column, saved(rows, delimiter), encoding) == read(column)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("t5,a,maybe,0,2,irony,", "line 8: unknown label 'maybe'"),
        ("t5,a,1,0,2,irony,cats", "line 8: unknown label 'cats'"),
        ("t5,a, b,1,0,2,irony,men", "line 8: more cells than the header"),
        ('t5,"a,1,0,2,irony,men', "line 8: not valid CSV"),
    ],
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(InputError, match=message):
        read("humor_target", saved(GOLD) + line)


def test_four_tasks_fill_one_submission_that_reads_back(read, tmp_path):
    path, answers = tmp_path / "entry.csv", {}
    labels = ["HUMOR", 2.25, "irony", frozenset({"men", "age"})]
    for (column, target), label in zip(TARGETS.items(), labels, strict=True):
        answers[column] = target.encode([Example(0, "", (), label)] * 4)
        path.write_text(format_submission(column, read(column), answers[column], path))
    assert path.read_text().startswith(f"{HEADER}t1,1,2.25,irony,age; men\n")
    for column, rows in zip(TARGETS, (4, 3, 2, 2), strict=True):
        found = read_submission(path, column, read(column))
        np.testing.assert_array_equal(found, answers[column][:rows])


def test_another_file_is_not_taken_for_a_submission_to_add_to(read, tmp_path):
    with pytest.raises(InputError, match="not a submission"):
        format_submission("is_humor", read("is_humor"), np.eye(4, 2), tmp_path / "gold.csv")


def test_an_empty_mechanism_is_no_class_and_unscored_rows_may_be_left_out(read, tmp_path):
    (tmp_path / "entry.csv").write_text("id,humor_mechanism\nt3,absurd\nt2,\n")
    found = read_submission(tmp_path / "entry.csv", "humor_mechanism", read("humor_mechanism"))
    assert found.tolist() == [[0] * 12, [1] + [0] * 11]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,is_humor\nt2,1\n", "no header line with the columns id, humor_rating"),
        (f"{HEADER}t2,1,2\nt3,1,2\n", "no answer for 1 of 3 rows, 't4' first"),
        (f"{HEADER}t2,1,2\nt2,1,2\n", "line 3: a second answer"),
        (f"{HEADER}t9,1,2\n", "line 2: no row has the id 't9'"),
        (f"{HEADER}t1,0,\nt2,0,\n", "line 3: no humor_rating for 't2'"),
        (f"{HEADER}t2,1,nan\n", "line 2: 'nan' is not a number"),
    ],
)
def test_a_bad_submission_is_explained(read, tmp_path, text, message):
    (tmp_path / "entry.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_submission(tmp_path / "entry.csv", "humor_rating", read("humor_rating"))
