import json

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_figlang.classical.features import TermCounter, fit_terms
from keras_figlang.classical.linear import Linear
from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.data.terms import BLOCKS, Terms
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


@pytest.mark.parametrize("most", [None, 300])
def test_character_terms_are_those_of_scikit_learn(most):
    rows = [*TASKS["demo"].read("test"), Example(0, "İİ ΟΔΟΣ a a\u2003b"), Example(1, "")]
    block = next(name for name, each in BLOCKS.items() if each.unit == "character")
    terms = fit_terms(Terms(rules=(), turns=0, weights={}), rows, [block], most)
    theirs = TfidfVectorizer(
        analyzer="char_wb",
        ngram_range=BLOCKS[block].lengths,
        min_df=2,
        max_features=most,
        sublinear_tf=True,
    )
    expected = theirs.fit_transform([row.response for row in rows])
    assert list(terms.weights[block]) == list(theirs.get_feature_names_out())
    np.testing.assert_allclose(TermCounter(terms).matrix(rows).toarray(), expected.toarray())
    assert TermCounter(terms).matrix(rows[-1:]).nnz == 0
