import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from keras_figlang.data.metrics import score


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=30))
def test_metrics_match_scikit_learn(pairs):
    gold, predicted = np.transpose(pairs)
    *expected, _ = metrics.precision_recall_fscore_support(
        gold, predicted, average="macro", zero_division=0
    )
    scores = score(gold, predicted, 3)
    found = [scores.metrics[f"macro_{name}"] for name in ("precision", "recall", "f1")]
    assert found == pytest.approx(expected)
    assert scores.confusion == metrics.confusion_matrix(gold, predicted, labels=range(3)).tolist()


def test_interval_and_baseline_of_a_balanced_test_set():
    gold = np.repeat([0, 1], 900)
    scores = score(gold, np.where(np.arange(1800) % 10 < 7, gold, 1 - gold), 2)
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 1800)
    assert scores.metrics["f1"] == pytest.approx(0.7)
    assert scores.intervals["macro_f1"] == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.002)
    assert scores.constant_baseline["macro_f1"] == pytest.approx(1 / 3)
