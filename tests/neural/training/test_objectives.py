import numpy as np
import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, LabelSet, Score
from keras_figlang.neural.training.objectives import Objective

CLASSES, LABELS = Classes(names=("a", "b")), LabelSet(names=("a", "b"))


def test_a_student_pays_cross_entropy_plus_squared_error():
    objective = Objective(CLASSES, 2)
    wanted = objective.soft_targets([Example(0, "", (), "a"), Example(0, "", (), "a", (0.5, 0.5))])
    losses = objective.loss(wanted, np.log(np.float32([[0.8, 0.2]] * 2)))
    assert losses.numpy() == pytest.approx([-np.log(0.8), -np.log(0.8) + 0.3**2])


def test_none_is_wanted_of_just_the_rows_without_labels():
    rows = [Example(0, "", (), frozenset(labels)) for labels in ("", "a", "ab")]
    assert Objective(LABELS, 3).soft_targets(rows).gold.tolist() == [
        [0, 0, 1],
        [1, 0, 0],
        [1, 1, 0],
    ]
    assert Objective(LABELS, 2).soft_targets(rows).gold.tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize(("target", "label"), [(CLASSES, str), (LABELS, frozenset)])
def test_full_weighting_gives_a_rare_label_as_much_say_as_a_common_one(target, label):
    wanted = Objective(target, 2).soft_targets(
        [Example(0, "", (), label(name)) for name in "aaab"], 1.0
    )
    assert (wanted.gold * wanted.weights).sum(axis=0) == pytest.approx([2, 2])


def test_a_score_starts_at_its_mean_and_pays_squared_error():
    objective = Objective(Score(low=1, high=5), 1)
    wanted = objective.soft_targets([Example(0, "", (), 1.0), Example(0, "", (), 4.0)])
    assert objective.starting_bias(wanted) == [2.5]
    assert objective.loss(wanted, np.float32([[2], [2]])).numpy().tolist() == [1, 4]
