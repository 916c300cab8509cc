import numpy as np
import pytest
from scipy.special import expit, softmax

from keras_figlang.data.targets import Classes, LabelSet
from keras_figlang.errors import InputError
from keras_figlang.runs.calibration import Calibration, label_shares
from keras_figlang.runs.predictor import Predictor, SeparateMember
from keras_figlang.runs.prevalence import parse_prevalence, shares_by_output

TWO, THREE = Classes(names=("no", "yes")), Classes(names=("a", "b", "c"))
SET = LabelSet(names=("a", "b", "c"))


class Echo(SeparateMember):
    def predict(self, examples):
        return np.array(examples)


def distorted(target, offsets):
    """True probabilities, labels drawn from them, and an overconfident, evenly weighted model."""
    random = np.random.default_rng(0)
    logits = random.normal(size=(6000, target.outputs))
    if isinstance(target, Classes):
        true, said = softmax(logits + offsets, axis=1), softmax(2.5 * logits, axis=1)
        return true, random.multinomial(1, true), said
    true = expit(logits + offsets)
    return true, random.binomial(1, true), expit(2.5 * logits)


@pytest.mark.parametrize(
    ("target", "offsets"), [(TWO, [0, 0]), (TWO, [0, -3]), (THREE, [0, -1, -2]), (SET, [0, -1, -3])]
)
def test_it_recovers_the_true_probabilities_and_changes_no_label(target, offsets):
    true, gold, said = distorted(target, offsets)
    highest = 1.8 if target is THREE else 0.6
    raw = Predictor(target, [(1.0, Echo())], np.linspace(highest, 0.3, target.outputs))
    calibrated = raw.calibrated(Calibration.fit(target, said, gold, label_shares(gold)))
    found = calibrated.predict(list(said))
    assert np.abs(found - true).mean() < 0.01 < 0.1 < np.abs(said - true).mean()
    np.testing.assert_array_equal(calibrated.decide(found), raw.decide(said))


def test_with_equal_classes_the_label_stays_the_most_probable():
    _, gold, said = distorted(TWO, [0, 0])
    assert Calibration.fit(TWO, said, gold, label_shares(gold)).shifts == (0, 0)


def test_with_thresholds_equal_classes_also_lose_a_bias():
    true, gold, _ = distorted(TWO, [0, 0])
    biased = softmax(np.log(true) + np.array([0, 1]), axis=1)
    calibration = Calibration.fit(TWO, biased, gold, label_shares(gold), thresholded=True)
    assert np.abs(calibration.apply(TWO, biased) - true).mean() < 0.01


def test_a_few_rows_that_are_all_right_do_not_make_it_certain():
    gold = np.eye(2)[[0, 1] * 5]
    calibration = Calibration.fit(TWO, 0.4 + 0.2 * gold, gold, label_shares(gold))
    assert 0.6 < calibration.apply(TWO, np.array([0.4, 0.6]))[1] < 0.9


def test_prevalence_follows_bayes_rule_and_moves_labels():
    even = Predictor.of(TWO, Echo()).calibrated(Calibration.identity(np.array([0.5, 0.5])))
    rare = even.at_prevalence(0.05)
    found = rare.predict([[0.5, 0.5], [0.1, 0.9], [0.01, 0.99]])
    assert found[:, 1] == pytest.approx([0.05, 0.045 / 0.14, 0.0495 / 0.059], abs=1e-6)
    assert rare.decide(found)[:, 1].tolist() == [0, 0, 1]
    assert even.at_prevalence({"NO": 0.95}).predict([[0.1, 0.9]])[0] == pytest.approx(found[1])


@pytest.mark.parametrize(
    ("target", "expected"), [(THREE, [0.1, 0.54, 0.36]), (SET, [0.1, 0.3, 0.2])]
)
def test_a_row_that_says_nothing_gets_the_new_shares(target, expected):
    shares = np.array([0.5, 0.3, 0.2])
    moved = Calibration.identity(shares).at_shares(target, {0: 0.1})
    assert moved.apply(target, shares) == pytest.approx(expected)


def test_prevalence_as_typed():
    assert [parse_prevalence([typed]) for typed in ("0.05", "0,05", "5 %")] == [0.05] * 3
    assert parse_prevalence(["a=0.1", "b=c=20%"]) == {"a": 0.1, "b=c": 0.2}


@pytest.mark.parametrize(
    ("prevalence", "message"), [(0.1, "Name the label"), ({"a": 0.6, "b": 0.5}, "add up to 1")]
)
def test_shares_that_cannot_be_are_refused(prevalence, message):
    with pytest.raises(InputError, match=message):
        shares_by_output(prevalence, THREE)
