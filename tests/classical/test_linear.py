import json

import numpy as np

from keras_figlang.classical.linear import Linear
from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage

TARGET = TASKS["demo"].target


def test_it_learns_the_demo_task(figlang, linear_run):
    assert (
        json.loads(figlang("evaluate", linear_run, "--json").stdout)["metrics"]["macro_f1"] > 0.65
    )


def test_it_reads_only_the_newest_turns_and_no_validation_row(tmp_path):
    labels = {"rain": "SARCASM", "sun": "NOT_SARCASM"}
    train = [Example(0, "lovely", (turn,), label) for turn, label in labels.items()] * 10
    validation = [Example(0, "heldout", (), "SARCASM")] * 10
    recipe, stage = Linear(turns=1), Stage(tmp_path, tmp_path)
    recipe.fit(TrainingData(TARGET, train, validation, seed=0), stage, Execution())
    contexts = [("rain",), ("sun", "rain", "<URL>"), ("rain", "sun")]
    found = recipe.load(TARGET, stage).predict([Example(0, "lovely", turns) for turns in contexts])
    assert found.argmax(axis=1).tolist() == [1, 1, 0]
    np.testing.assert_allclose(found[0], found[1])
    assert "heldout" not in (tmp_path / "features.json").read_text()
