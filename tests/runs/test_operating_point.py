import logging
import re

import numpy as np
import pytest
from scipy.special import expit, softmax

from keras_figlang.data.targets import Classes, LabelSet
from keras_figlang.runs.arrays import write_arrays
from keras_figlang.runs.calibration import Calibration, label_shares
from keras_figlang.runs.predictor import Predictor
from tests.runs.test_calibration import Echo


def drawn(target, shares, rows, seed):
    """A weak model's outputs, which never pass 0.5 once they are adjusted to 5%."""
    random = np.random.default_rng(seed)
    if isinstance(target, Classes):
        gold = random.multinomial(1, shares, rows)
        return softmax(0.5 * (0.5 * gold + random.normal(size=gold.shape)), axis=1), gold
    gold = random.binomial(1, shares, (rows, len(shares)))
    return expit(0.6 * (0.6 * (gold - 0.5) + random.normal(size=gold.shape))), gold


@pytest.mark.parametrize(
    ("target", "trained", "traffic"),
    [
        (Classes(names=("a", "b")), [0.5, 0.5], [0.95, 0.05]),
        (Classes(names=("a", "b"), metric="f1"), [0.5, 0.5], [0.95, 0.05]),
        (Classes(names=("a", "b", "c")), [1 / 3] * 3, [0.475, 0.05, 0.475]),
        (LabelSet(names=("a", "b")), [0.5, 0.5], [0.5, 0.05]),
    ],
)
def test_a_rare_label_is_flagged_with_the_precision_and_recall_that_are_printed(
    tmp_path, caplog, target, trained, traffic
):
    caplog.set_level(logging.INFO)
    outputs, gold = drawn(target, trained, 4000, seed=0)
    write_arrays(tmp_path / "held_out.npz", [("outputs", outputs), ("gold", gold)])
    predictor = Predictor(
        target, [(1.0, Echo())], np.full(target.outputs, 0.5), held_out=tmp_path / "held_out.npz"
    )
    predictor = predictor.calibrated(Calibration.fit(target, outputs, gold, label_shares(gold)))
    rare = predictor.at_prevalence({"b": 0.05})
    outputs, gold = drawn(target, traffic, 50_000, seed=1)
    adjusted = rare.predict(list(outputs))
    flagged = rare.decide(adjusted)[:, 1] == 1
    assert predictor.decide(adjusted)[:, 1].mean() < 0.002 and 0.02 < flagged.mean() < 0.3
    precision, recall = map(int, re.findall(r"about (\d+)%", caplog.text))
    assert 100 * gold[flagged, 1].mean() == pytest.approx(precision, abs=2.5)
    assert 100 * flagged[gold[:, 1] == 1].mean() == pytest.approx(recall, abs=3)
