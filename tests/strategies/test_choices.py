"""Fusion weights and thresholds."""

import numpy as np
import pytest

from keras_figlang.classical.linear import Linear
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, LabelSet
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.average import best_weights, nearest_to_equal
from keras_figlang.strategies.threshold import Threshold, _best_thresholds


def test_weights_go_by_precision_and_are_never_negative():
    random = np.random.default_rng(0)
    gold, first, second = random.normal(size=(3, 20_000, 1))
    weights = best_weights(np.stack([gold + first, gold + 2 * second, gold + 3 * first]), gold)
    assert weights == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_few_rows_move_the_weights_only_as_far_as_they_show():
    gold, first, second = np.random.default_rng(0).normal(size=(3, 30, 1))
    for noise, least, most in ((1, 0.5, 0.5), (10, 0.8, 1)):
        outputs = np.stack([gold + first, gold + noise * second])
        weight, _ = nearest_to_equal(best_weights(outputs, gold), outputs, gold)
        assert least <= weight <= most


@pytest.mark.parametrize(("copies", "expected"), [(1, 0.5), (10, 0.44)])
def test_one_row_in_thirty_does_not_move_a_threshold(copies, expected):
    target, rows = Classes(names=("a", "b")), [Example(0, "", label=name) for name in "ab"]
    said = np.tile([0.2] * 15 + [0.45] + [0.8] * 14, copies)
    gold = np.tile(np.repeat(np.eye(2), 15, axis=0), (copies, 1))
    found = _best_thresholds(TrainingData(target, rows, rows, 0), np.c_[1 - said, said], gold)
    assert found[1] == pytest.approx(expected)


def test_few_rows_move_a_threshold_only_as_far_as_they_show():
    target, rows = Classes(names=("a", "b")), [Example(0, "", label=name) for name in "ab"]
    said = np.array([0.1] * 15 + [0.21] + [0.41] * 9 + [0.8] * 5)
    gold = np.repeat(np.eye(2), 15, axis=0)
    found = _best_thresholds(TrainingData(target, rows, rows, 0), np.c_[1 - said, said], gold)
    assert found[1] == pytest.approx(0.4)


def test_members_that_make_no_error_still_get_weights():
    assert best_weights(np.ones((2, 3, 1)), np.ones((3, 1))).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("target", "labels"),
    [
        (Classes(names=("a", "b"), metric="f1"), ["a", "b"]),
        (Classes(names=("a", "b", "c")), ["a", "b"]),
        (LabelSet(names=("a", "b")), [frozenset("a"), frozenset("b")]),
    ],
)
def test_a_threshold_finds_the_rare_label_that_a_timid_model_misses(tmp_path, target, labels):
    rows = [Example(0, "common", label=labels[0])] * 34 + [Example(0, "rare", label=labels[1])] * 6
    recipe = Threshold(recipe=Linear(inverse_regularisation=0.05))
    stage = Stage(tmp_path, tmp_path)
    recipe.fit(TrainingData(target, rows, rows, seed=0), stage, Execution())
    predictor = recipe.load(target, stage)
    outputs = predictor.predict([rows[0], rows[-1]])
    assert [target.label(row) for row in target.decide(outputs)] == [labels[0]] * 2
    assert "b" in target.label(predictor.decide(outputs)[1])
    assert "b" not in target.label(predictor.decide(outputs)[0])
