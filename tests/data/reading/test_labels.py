import numpy as np
import pytest

from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.columns import ColumnChoice
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.targets import Classes
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.errors import InputError


def task_of(labels, kind=None):
    return OwnTask.of(
        Rows([{"text": "a", "label": each} for each in labels]), ColumnChoice(), LabelOptions(kind)
    )


def answers(task):
    """Each row's label as a prediction would give it back."""
    rows = [row for row in task.examples if row.label is not None]
    given = (next(iter(task.target.describe(y, y).values())) for y in task.target.encode(rows))
    return [None if row.label is None else next(given) for row in task.examples]


@pytest.mark.parametrize(
    ("typed", "kind", "back"),
    [
        ([True, False, None], "classes", [True, False, None]),
        ([1, 0, 2, float("nan")], "classes", [1, 0, 2, None]),
        (["1", "0", "1,0", "NA", " "], "classes", ["1", "0", "1", None, None]),
        (["-1", "1", "0"], "classes", ["-1", "1", "0"]),
        (["Yes", "yes ", "Yes", "no", "TRUE"], "classes", ["Yes", "Yes", "Yes", "no", "Yes"]),
        (["EU", "NA", "none"], "classes", ["EU", "NA", "none"]),
        (["yes, very", "no, never"], "classes", ["yes, very", "no, never"]),
        (["2,5", "1.25", "3", "NULL"], "score", [2.5, 1.25, 3.0, None]),
        (list(range(20)), "score", list(map(float, range(20)))),
        ([["b", "a"], [], None], "label-set", [["a", "b"], [], None]),
        ([[2, 10], [2]], "label-set", [[2, 10], [2]]),
        (["a; b", "None", "[]", "", "A"], "label-set", [["a", "b"], [], [], None, ["a"]]),
        (["S", "N", "F"], "classes", ["S", "N", "F"]),
        (["0", "1", "None"], "classes", ["0", "1", None]),
        (["{a,b}", "{}"], "label-set", [["a", "b"], []]),
        (["['a' 'b']", "('a',)"], "label-set", [["a", "b"], ["a"]]),
        (["a,b", "b"], "label-set", [["a", "b"], ["b"]]),
        (["['a', 'b, c']", '["a"]'], "label-set", [["a", "b, c"], ["a"]]),
    ],
)
def test_the_kind_is_inferred_and_labels_come_back_as_typed(typed, kind, back):
    task = task_of(typed)
    assert (task.target.kind, repr(answers(task))) == (kind, repr(back))


def test_the_kind_can_be_set():
    assert answers(task_of([1, 2, 5], "score")) == [1.0, 2.0, 5.0]
    assert answers(task_of(["a", "none"], "label-set")) == [["a"], []]
    assert answers(task_of(["1,0", "1"], "label-set")) == [["0", "1"], ["1"]]
    assert task_of(["0.5", "1.5", "10"], "classes").target.names == ("0.5", "1.5", "10")


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("No", "Sí"), ("0", "1"), ("not_spam", "spam"), ("straight", "ironic"), ("2", "10")],
)
def test_the_positive_class_is_the_one_that_says_yes(negative, positive):
    assert task_of([positive, positive, negative]).target.names == (negative, positive)


def test_failing_that_it_is_the_rarer_one():
    assert task_of(["a", "z", "z"]).target.names == ("z", "a")


def test_numbered_classes_are_never_read_as_no_and_yes():
    target = Classes(names=("1", "2"))
    assert target.parse(1.0, where="") == "1"
    with pytest.raises(InputError, match="unknown label"):
        target.parse("0", where="")


def test_a_score_keeps_its_range_and_spread():
    target = task_of([0.5, 100, 50]).target
    assert (target.low, target.high) == (0.5, 100)
    assert target.spread == pytest.approx(np.std([0.5, 100, 50]), rel=0.01)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["", None], "no labelled rows"),
        (["x", "X", ""], "Every label in data is 'x'"),
        ([f"user {n}" for n in range(40)], "right --label-column"),
        (["1.5", "2.5", "3.5", "funny"], "row 4: 'funny' is not a number"),
        ([{"a": 1}, "b"], "row 1: a label must be"),
        (["1.234", "987", "12,5"], "may be in thousands"),
        ([[], []], "Every label list"),
    ],
)
def test_labels_that_make_no_target_are_refused(typed, message):
    with pytest.raises(InputError, match=message):
        task_of(typed)
