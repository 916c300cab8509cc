import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from keras_figlang.data.metrics import score
from keras_figlang.data.targets import Classes, LabelSet, Score


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=30))
def test_classes_match_scikit_learn(pairs):
    gold, predicted = np.transpose(pairs)
    *expected, _ = metrics.precision_recall_fscore_support(
        gold, predicted, average="macro", zero_division=0
    )
    scores = score(Classes(names=tuple("abc")), np.eye(3)[gold], np.eye(3)[predicted])
    found = [scores.metrics[f"macro_{name}"] for name in ("precision", "recall", "f1")]
    assert found == pytest.approx(expected)
    assert scores.confusion == metrics.confusion_matrix(gold, predicted, labels=range(3)).tolist()


def test_label_sets_match_scikit_learn():
    gold, predicted = (np.random.default_rng(0).random((2, 50, 3)) < [0.1, 0.3, 0.6]) * 1.0
    scores = score(LabelSet(names=tuple("abc")), gold, predicted)
    for average in ("macro", "micro"):
        expected = metrics.f1_score(gold, predicted, average=average)
        assert scores.metrics[f"{average}_f1"] == pytest.approx(expected)


def test_a_score_has_its_error_and_the_constants():
    gold, predicted = np.array([[1.0], [3.0]]), np.array([[1.0], [5.0]])
    scores = score(Score(low=1, high=5), gold, predicted, constant=1)
    assert scores.metrics == scores.constant_baseline == {"rmse": pytest.approx(2**0.5)}
    assert scores.intervals["rmse"] == (0, 2)


@pytest.mark.parametrize(("metric", "baseline"), [("macro_f1", 1 / 3), ("f1", 2 / 3)])
def test_interval_and_baseline_of_a_balanced_test_set(metric, baseline):
    gold = np.eye(2)[np.repeat([0, 1], 900)]
    predicted = np.where(np.arange(1800)[:, None] % 10 < 7, gold, 1 - gold)
    scores = score(Classes(names=("a", "b"), metric=metric), gold, predicted)
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 1800)
    assert scores.metrics["f1"] == pytest.approx(0.7)
    assert scores.intervals["macro_f1"] == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.002)
    assert scores.constant_baseline[metric] == pytest.approx(baseline)
