"""Splits, and what a user can say about labels."""

import numpy as np
import pytest

import keras_figlang
from keras_figlang.data.files.sources import Rows
from keras_figlang.data.metrics import measure, score
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.targets import Classes, LabelSet, Score
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.errors import InputError
from tests.support.files import printed_rows, write_csv

SEVERAL = Columns(label_set=("irony", "satire"))


def task_of(*, columns=None, options=None, target=None, **cells):
    rows = [
        dict(zip(cells, row, strict=True), text="a") for row in zip(*cells.values(), strict=True)
    ]
    return OwnTask.of(Rows(rows), ColumnChoice(columns or Columns()), options, target)


def test_splits_in_any_spelling():
    typed = ["Training", " VALIDACIÓN", "val", "test_set", "Prueba", ""]
    task = task_of(label=[0, 1, 0, 1, 0, None], split=typed)
    assert task.splits == ["train", "dev", "dev", "test", "test", "train"]
    assert task_of(label=[0, 1]).splits is None


@pytest.mark.parametrize("typed", ["fold 3", ""])
def test_another_split_is_refused_unless_the_file_is_only_scored(typed):
    cells = {"label": [0, 1], "split": ["train", typed]}
    with pytest.raises(InputError, match=r"row 2: .*--split-column none"):
        task_of(**cells)
    assert task_of(**cells, columns=Columns(split="none")).splits is None
    assert task_of(**cells, target=Classes(names=("0", "1"))).splits is None


def test_test_rows_choose_nothing():
    split = ["train"] * 3 + ["test"] * 3
    assert task_of(label=[0.5, 1, 2, 9, 9, 9], split=split).target.high == 2
    assert task_of(label="aabbbb", split=split).target.names == ("a", "b")
    with pytest.raises(InputError, match=r"row 6: .* only in test rows.* --unlabelled-value=c"):
        task_of(label="aabbbc", split=split)
    task = task_of(label="aabbbc", split=split, columns=Columns(unlabelled_values=("C",)))
    assert task.examples[-1].label is None


def test_a_value_that_no_row_has_is_refused():
    with pytest.raises(InputError, match="No label in data is 'eror'"):
        task_of(label=["a", "b", "error"], columns=Columns(unlabelled_values=("eror",)))


def test_one_means_the_class_that_says_yes_whichever_is_positive():
    target = task_of(label=["ironic", "plain"], options=LabelOptions(positive="PLAIN")).target
    assert target.names == ("ironic", "plain") and target.parse(1, where="") == "ironic"
    numbered = task_of(label=[0, 1], options=LabelOptions(positive=0)).target
    assert numbered.values == (1, 0) and numbered.parse(True, where="") == "1"
    with pytest.raises(InputError, match="unknown label 1"):
        Classes(names=("cat", "dog")).parse(1, where="")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("ab", {"positive": "c"}, "--positive: unknown label 'c'. Use a or b"),
        ("abc", {"positive": "c"}, "two classes"),
        ("abc", {"metric": "f1"}, "Use macro_f1 or accuracy"),
        ([0.5, 1, 2], {"metric": "accuracy"}, "Use rmse or mae"),
        ("ab", {"metric": "auc"}, "metric cannot be"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(labels, options, message):
    with pytest.raises(InputError, match=message):
        task_of(label=labels, options=LabelOptions(**options))


def test_the_other_metrics_and_their_baselines():
    gold, decided = np.eye(2)[[0, 0, 0, 1]], np.eye(2)[[0, 0, 1, 0]]
    assert measure(Classes(names=("a", "b"), metric="accuracy"), gold, decided) == 0.5
    marks = np.array([[1, 0], [1, 0], [1, 0], [1, 1]])
    labels = LabelSet(names=("a", "b"), metric="micro_f1")
    assert score(labels, marks, marks).constant_baseline["micro_f1"] == pytest.approx(8 / 9)
    values = np.array([[1.0], [1.0], [4.0]])
    scores = score(Score(low=1, high=4, metric="mae"), values, values + 2)
    assert (scores.metrics["mae"], scores.constant_baseline["mae"]) == (2, 1)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["1", "1,5", "2,5", "5"], "score"),
        (["1,2", "3,7", "4"], "score"),
        (["1;2", "3", "4", "1,5"], "label-set"),
    ],
)
def test_decimal_commas_are_still_scores(labels, kind):
    assert task_of(label=labels).target.kind == kind


def test_columns_of_0_and_1_are_a_label_set():
    task = task_of(irony=[1, "0", "yes", None], satire=[0, "0.0", True, ""], columns=SEVERAL)
    assert [row.label for row in task.examples] == [{"irony"}, set(), {"irony", "satire"}, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"satire": [0, ""]}, "row 2: 'satire' is empty"),
        ({}, "no column 'satire'"),
    ],
)
def test_a_label_set_with_a_gap_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        task_of(irony=[1, 0], **cells, columns=SEVERAL)


def test_a_run_keeps_its_label_columns_and_metric(figlang, tmp_path):
    rows = [
        [f"w{n} {'sure' * (n % 2)} {'news' * (n % 3 == 0)}", n % 2, int(n % 3 == 0)]
        for n in range(90)
    ]
    data = write_csv(tmp_path / "a.csv", [["text", "irony", "satire"], *rows])
    flags = ["--label-column", "irony", "--label-column", "satire", "--metric", "Micro-F1"]
    run = figlang("train", "--data", data, "--recipe", "linear", *flags).stdout.strip()
    (scored,) = printed_rows(figlang("evaluate", run, "--json"))
    assert scored["metric"] == "micro_f1" and scored["metrics"]["micro_f1"] > 0.8
    same = keras_figlang.train(
        data, recipe="linear", label_column=["irony", "satire"], metric="micro_f1", out=run
    )
    assert same.predict("sure news")["labels"] == ["irony", "satire"]
