"""A run's int8 form: when it is used, and what becomes of it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

import keras_figlang
from keras_figlang import FineTune, InputError, KFold
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.encoders.base import Projection
from keras_figlang.neural.inference import litert
from keras_figlang.neural.inference.ensembles import SharedTrunkEnsemble, load_ensembles
from keras_figlang.neural.inference.int8 import Int8Ensemble
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs import quantization
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.quantization import Agreement
from keras_figlang.runs.run import Run
from keras_figlang.workflows import finishing, quantizing, sharing
from tests.support.files import printed_rows
from tests.support.hub import NAME, NEW, OLD, Hub, serving
from tests.support.tiny_encoders import WIDTH

DEMO = TASKS["demo"]
EXAMPLES = DEMO.read("test")[:12]
POSTS = [{"text": row.response, "context": row.context} for row in EXAMPLES]


@pytest.fixture(scope="module", autouse=True)
def tiny_encoders_count():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantizing, "MIN_WIDTH", WIDTH)
        # A model that has learnt so little has many rows at its threshold.
        patch.setattr(quantization, "MIN_KEPT_SHARE", 0.5)
        patch.setattr(finishing, "export", lambda *_: None)
        yield


def train(encoder, out, recipe=lambda network: network, **flags):
    network = FineTune(encoder=str(encoder), train_layers=1, epochs=1, learning_rate=0.01)
    flags = flags or {"task": "demo", "limit": 80, "calibrate": False}
    return keras_figlang.train(recipe=recipe(network), out=out, **flags)


def two_folds(network):
    return KFold(network, folds=2)


@pytest.fixture(scope="module")
def model(encoders, tmp_path_factory):
    return train(encoders["roberta"], tmp_path_factory.mktemp("run"), two_folds)


def sarcasm(results):
    return np.array([row["probabilities"]["SARCASM"] for row in results])


def test_a_new_run_predicts_in_int8_and_float32_gives_the_exact_graph(model, figlang):
    run = Run.open(model.folder)
    assert model.precision == "int8" and run.quantization.stage.entry("agreement")["rows"] == 80
    exact = keras_figlang.load(model, precision="float32")
    assert 1e-6 < np.abs(sarcasm(model.predict(POSTS)) - sarcasm(exact.predict(POSTS))).max() < 0.02
    for flags, expected in [([], model), (["--precision", "Float32"], exact)]:
        result = figlang("predict", model.folder, "--text", "Oh great", *flags)
        assert printed_rows(result) == [expected.predict("Oh great")] and not result.stderr
    with pytest.raises(InputError, match="Choose from auto, float32"):
        keras_figlang.load(model, precision="int4")


def test_threads_and_cores_change_no_result(model, monkeypatch):
    expected = model.predict(POSTS)
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "3")
    shared = keras_figlang.load(model)
    assert shared.predict(POSTS[0]) == expected[0]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.predict, [POSTS] * 4)) == [expected] * 4


def test_a_gpu_runs_the_keras_graph(model, monkeypatch):
    exact = keras_figlang.load(model, precision="float32").predict(POSTS)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    assert keras_figlang.load(model).predict(POSTS) == exact


def quantized_again(model, folder):
    run, rows = Run.open(shutil.copytree(model.folder, folder / "run")), DEMO.read("test")
    shutil.rmtree(run.quantization.stage.folder)
    quantizing.quantize(run, TrainingData(DEMO.target, rows[:10], rows[10:30], seed=0))
    assert [each.name for each in run.quantization.stage.folder.iterdir()] == ["stage.json"]
    return run


def test_a_run_that_int8_would_change_stays_in_float32(model, tmp_path, monkeypatch):
    # Even one that is made beside a GPU, where nothing else runs in int8.
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    right = Int8Ensemble.predict
    monkeypatch.setattr(
        Int8Ensemble, "predict", lambda *given: right(*given) + np.array([-0.05, 0.05])
    )
    run = quantized_again(model, tmp_path)
    assert run.precision == "float32"
    assert run.quantization.stage.entry("agreement")["mean_difference"] == pytest.approx(
        0.05, abs=0.01
    )


def test_an_operation_that_litert_lacks_leaves_float32(model, tmp_path, monkeypatch):
    def unconvertible(self, inputs):
        return [tf.math.digamma(each) for each in self.logits(inputs)]

    monkeypatch.setattr(SharedTrunkEnsemble, "member_outputs", unconvertible)
    assert quantized_again(model, tmp_path).precision == "float32"


def test_smoothing_keeps_a_huge_channel_from_drowning_the_others():
    random, layer = np.random.default_rng(0), Projection(32)
    sizes, offsets = np.r_[100, np.ones(63)], np.r_[0, 300, np.zeros(62)]
    states = (random.normal(size=(200, 64)) * sizes + offsets).astype(np.float32)
    layer.build(states.shape)
    layer.kernel.assign(random.normal(size=(64, 32)) / sizes[:, None])

    def error(statistics):
        weights = litert._Weights()
        project = weights.projection(layer, statistics.astype(np.float32))
        ((name, (kernel, scales)),) = weights._arrays.items()
        weights.traced = {name: kernel * scales[:, None]}
        return np.std(project(states) - layer(states))

    unsmoothed = np.stack([np.zeros(64), np.sqrt((layer.kernel.numpy() ** 2).mean(1))])
    assert error(np.stack([states.mean(0), states.std(0)])) < error(unsmoothed) / 3


def test_every_head_is_checked_and_converted(encoders, tmp_path):
    rows = [
        {"text": row.response, "tone": row.label, "size": len(row.response)}
        for row in DEMO.read("test")
    ]
    heads = train(encoders["bert"], tmp_path, data=rows, label_column=["tone", "size"], turns=0)
    found, exact = (
        keras_figlang.load(heads, precision=each).predict("Oh great")
        for each in ("auto", "float32")
    )
    assert heads.precision == "int8" and found != exact
    assert found["size"]["score"] == pytest.approx(exact["size"]["score"], abs=0.5)


def test_a_damaged_file_is_refused_and_training_again_mends_it(model, encoders, tmp_path):
    run = Run.open(shutil.copytree(model.folder, tmp_path / "run"))
    content = bytearray(run.quantization.models.read_bytes())
    content[len(content) // 2] ^= 1
    run.quantization.models.write_bytes(content)
    with pytest.raises(InputError, match=r"models\.npz is missing or damaged"):
        keras_figlang.load(run.folder).predict(POSTS)
    with pytest.raises(InputError, match="damaged"):
        sharing._prepare(run, tmp_path / "upload")
    assert train(encoders["roberta"], run.folder, two_folds).predict(POSTS) == model.predict(POSTS)


def test_a_tuned_or_uploaded_copy_gives_the_same_probabilities(
    model, figlang, tmp_path, monkeypatch
):
    expected = sarcasm(model.predict(POSTS)).tolist()
    assert sarcasm(model.tune("tuned", threshold=0.7).predict(POSTS)).tolist() == expected
    with serving(Hub({}, {"main": OLD}), tmp_path, monkeypatch) as hub:
        assert figlang("upload", model.folder, f"hf://{NAME}").returncode == 0
        assert not list(hub.commits[NEW].rglob("models.npz"))
        assert sarcasm(keras_figlang.load(f"hf://{NAME}").predict(POSTS)).tolist() == expected


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_litert_file_answers_as_predict_does(model, figlang, precision):
    flags = ["--out", "a.tflite", "--prevalence", 0.2, "--precision", precision]
    assert figlang("export", model.folder, *flags).stdout == "a.tflite\n"
    predictor = load_predictor(Run.open(model.folder))
    (ensemble,) = load_ensembles(predictor.members, [DEMO.target], None)
    answer = Interpreter("a.tflite").get_signature_runner()
    found = [answer(**model_inputs([row])) for row in ensemble.preprocessor.rows(EXAMPLES)]
    expected = keras_figlang.load(model, prevalence=0.2, precision=precision).predict(POSTS)
    np.testing.assert_allclose(
        [each["probabilities"][0, 1] for each in found], sarcasm(expected), atol=1e-5
    )
    file = flatbuffer_utils.read_model("a.tflite")
    about = json.loads(bytes(file.buffers[file.metadata[-1].buffer].data))
    assert about["labels"] == list(model.labels) and about["text"]["turns"] == 2


@pytest.mark.parametrize(
    ("moved", "by", "passes"),
    [(2, 0.2, True), (3, 0.2, False), (100, 0.019, True), (100, 0.021, False)],
)
def test_the_check_counts_each_labels_rows_and_the_mean_difference(moved, by, passes, monkeypatch):
    monkeypatch.setattr(quantization, "MIN_KEPT_SHARE", 0.95)
    exact = np.repeat([0.6, 0.3], 50)
    other = exact - by * (np.arange(100) < moved)
    heads = Heads({"": Predictor.of(DEMO.target, None)})
    assert Agreement.of(heads, *(np.c_[1 - p, p] for p in (exact, other))).passes == passes


def test_a_score_is_checked_in_its_own_units():
    heads = Heads({"": Predictor.of(Score(low=0, high=1000, spread=200), None)})
    exact = np.full((5, 1), 500.0)
    assert [Agreement.of(heads, exact, exact + by).passes for by in (3, 5, np.nan)] == [
        True,
        False,
        False,
    ]
