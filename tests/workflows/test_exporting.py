"""A run as a `.keras` file, and the choice of format."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_figlang
from keras_figlang import Average, Conversation, FineTune, InputError, KFold, Threshold
from keras_figlang.neural.inference.keras_file import _require_loadable
from keras_figlang.workflows import finishing
from tests.support.keras_files import run_elsewhere

RESPONSE = ["Oh great 🙃, más rain", "Thanks", "@USER <URL>"]
CONTEXT = [["It is raining", "Again?"], ["", ""], ["", "Hello"]]
INPUTS = {"response": RESPONSE, "context": CONTEXT}
POSTS = [
    Conversation(text, list(filter(None, turns)))
    for text, turns in zip(RESPONSE, CONTEXT, strict=True)
]


def small(encoder, **settings):
    return FineTune(encoder=str(encoder), train_layers=1, epochs=1, learning_rate=0.01, **settings)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def train(*data, **keywords):
        with pytest.MonkeyPatch.context() as patch:
            # The run's own SavedModel takes seconds, and is tested elsewhere.
            patch.setattr(finishing, "export", lambda *_: None)
            return keras_figlang.train(*data, out=tmp_path_factory.mktemp("run"), **keywords)

    return train


@pytest.fixture(scope="module")
def ensemble(train, encoders):
    """Two tokenizers, and two folds on one trunk."""
    members = [KFold(small(encoders["roberta"]), folds=2), small(encoders["bert"], arch="siamese")]
    return train(task="demo", limit=60, recipe=Threshold(Average(members)))


def test_a_keras_file_answers_as_predict_does(figlang, ensemble, tmp_path):
    result = figlang("export", ensemble.folder, "--out", "new/a.keras", "--prevalence", 0.3)
    assert (result.returncode, result.stdout) == (0, "new/a.keras\n"), result.stderr
    assert [each.name for each in (tmp_path / "new").iterdir()] == ["a.keras"]
    (found,) = run_elsewhere([(tmp_path / "new/a.keras", INPUTS)], tmp_path / "empty")
    *scored, unread = keras_figlang.load(ensemble.folder, prevalence=0.3).predict(POSTS)
    expected = [list(each["probabilities"].values()) for each in scored]
    np.testing.assert_allclose(found["probabilities"], [*expected, [0, 0]], atol=1e-4)
    assert abs(ensemble.predict(POSTS[0])["probabilities"]["SARCASM"] - expected[0][1]) > 0.01
    assert [each.decode() for each in found["label"]] == [*(row["label"] for row in scored), ""]
    assert [each.decode() for each in found["error"]] == ["", "", unread["error"]]


def test_a_score_is_exported_too(train, encoders, tmp_path):
    rows = [{"text": f"row {n}", "label": n / 7} for n in range(30)]
    model = train(rows, recipe=small(encoders["xlm-roberta"]), kind="score")
    model.export(tmp_path / "a.keras", format="keras")
    inputs = {name: tf.constant(values) for name, values in INPUTS.items()}
    found = keras.saving.load_model(tmp_path / "a.keras").predict(inputs, batch_size=2, verbose=0)
    expected = [each["score"] for each in model.predict(POSTS[:2])]
    np.testing.assert_allclose(found["score"], [*expected, np.nan], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["new.keras"], "holds only fine-tuned encoders"),
        (["new.keras", "--format", "saved-model"], "named as a .keras file"),
        (["new", "--format", "keras"], "ends in .keras"),
        (["new.KERAS"], "ends in .keras"),
        (["new.h5"], "named as a .h5 file"),
        (["old.keras"], "exists"),
        (["."], "is in use"),
    ],
)
def test_a_refused_export_writes_nothing(figlang, linear_run, tmp_path, flags, message):
    (tmp_path / "old.keras").write_text("mine")
    result = figlang("export", linear_run, "--out", *flags)
    assert result.returncode == 2 and message in result.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_format_is_refused(linear_run):
    with pytest.raises(InputError, match="Choose from saved-model, keras"):
        keras_figlang.load(linear_run).export("new", format="onnx")


class Unregistered(keras.Layer):
    def call(self, inputs):
        return inputs


@pytest.mark.parametrize("layer", [Unregistered, lambda: keras.layers.Lambda(lambda x: x)])
def test_a_layer_that_would_not_load_is_refused(layer):
    with pytest.raises(InputError, match="could not load"):
        _require_loadable(keras.Sequential([keras.Sequential([layer()])]), "mine")
