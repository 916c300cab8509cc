import json
import shutil
from unittest import mock

import numpy as np
import pytest

import keras_figlang
from keras_figlang.cli.main import main
from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.models.word_network import build_convolution
from keras_figlang.neural.models.word_vectors import word_vectors, word_vocabulary
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.neural.training import fitting
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.recipes.students import small_student_of
from keras_figlang.runs.run import Run
from keras_figlang.workflows import finishing
from tests.support.files import printed_rows, write_jsonl
from tests.support.general_files import FIGLANG_TEXTS, write_general
from tests.support.saved_models import serve

ROWS = [*TASKS["demo"].read("test"), Example(0, "@USER"), Example(1, "İ 🙃 long " * 3000, ("a",))]


@pytest.fixture(scope="module")
def student(linear_run, encoders, tmp_path_factory):
    """Its teacher is gone."""
    root = tmp_path_factory.mktemp("student")
    teacher = shutil.copytree(linear_run, root / "teacher")
    flags = ["--teacher", teacher, "--encoder", encoders["roberta"], "--out", root / "run"]
    assert main(["train", "--recipe", "fast", "--epochs", "4", *map(str, flags)]) == 0
    shutil.rmtree(teacher)
    return Run.open(root / "run")


def test_it_has_its_teachers_split_and_learns_from_the_context_turns(student, linear_run):
    teacher = Run.open(linear_run)
    assert student.record.validation_rows == teacher.record.validation_rows
    assert student.model.entry("unlabelled") > 150
    history = student.model.child("student").child("1-convolution").entry("training")["history"]
    assert history[-1]["train_loss"] < history[0]["train_loss"]
    mine, theirs = (load_predictor(run).predict(ROWS)[:, 1] for run in (student, teacher))
    assert np.corrcoef(mine, theirs)[0, 1] > 0.9


def test_a_fine_tuned_teacher_gives_its_outputs_and_its_word_vectors(
    figlang, encoders, tmp_path, monkeypatch
):
    # The runs' SavedModels take seconds, and are tested elsewhere.
    monkeypatch.setattr(finishing, "export", lambda *_: None)
    flags = ["--encoder", encoders["roberta"], "--train-layers", 1, "--learning-rate", 0.01]
    common = ["train", "--epochs", 2, "--precision", "float32"]
    figlang(*common, "--task", "demo", "--limit", 60, *flags, "--out", "teacher")
    with mock.patch.object(fitting, "LabelledRows", wraps=fitting.LabelledRows) as rows:
        result = figlang(*common, "--teacher", "teacher", "--out", "student")
    assert result.returncode == 0, result.stderr

    settings, data, _ = rows.call_args.args
    assert settings.encoder == str(encoders["roberta"]) and len(data.fitted_rows) > len(data.train)
    expected = load_predictor(Run.open(tmp_path / "teacher")).predict(data.fitted_rows)
    assert np.ptp(expected[:, 1]) > 0.05
    np.testing.assert_allclose([row.teacher for row in data.fitted_rows], expected, atol=5e-3)
    shutil.rmtree(tmp_path / "teacher")
    assert figlang("predict", "student", "--text", "Oh great").returncode == 0


def test_its_export_is_calibrated_and_takes_a_prevalence(figlang, student, tmp_path):
    assert figlang("export", student.folder, "--out", "rare", "--prevalence", 0.05).returncode == 0
    predictor = load_predictor(student).at_prevalence(0.05)
    assert abs(predictor.calibration.slope - 1) > 0.1
    outputs = predictor.predict(ROWS)
    whole, alone, empty, many = serve(tmp_path / "rare", ROWS, ROWS[:1], [], ROWS[:70] * 8)
    np.testing.assert_allclose(many["probabilities"], whole["probabilities"][:70] * 8, atol=1e-5)
    assert whole["error"] == [predictor.error(row.response) or "" for row in ROWS]
    scored = np.array(whole["error"]) == ""
    np.testing.assert_allclose(whole["probabilities"], outputs * scored[:, None], atol=1e-5)
    np.testing.assert_allclose(alone["probabilities"], outputs[:1], atol=1e-5)
    labels = list(map(predictor.target.label, predictor.decide(outputs)))
    assert whole["label"] == np.where(scored, labels, "").tolist()
    assert not any(empty.values()) and student.saved_model.is_dir()


def test_packing_rows_together_changes_no_logit():
    settings = Convolution().settings(TASKS["demo"].target)
    packed, padded = (
        build_convolution(settings, 9, 4, static_shapes=each) for each in (False, True)
    )
    random = np.random.default_rng(0)
    for model in (packed, padded):
        model.set_weights([np.random.default_rng(1).normal(size=w.shape) for w in model.weights])
    roles, tokens = (
        np.array([[1, 1, 2, 2], [2, 2, 0, 0], [1, 2, 2, 0]]),
        random.integers(9, size=(3, 4)),
    )

    def logits(model, *part):
        return model({"conversation_tokens": tokens[part], "conversation_roles": roles[part]})

    together = logits(packed, slice(None))
    np.testing.assert_allclose(logits(padded, slice(None)), together, atol=1e-4)
    np.testing.assert_allclose(logits(packed, slice(1, 2), slice(2)), together[1:2], atol=1e-4)


def test_its_report_has_learning_curves(figlang, student):
    figlang("evaluate", student.folder)
    (report,) = student.folder.parent.glob("*.html")
    assert "validation student/1-convolution" in report.read_text()


def test_a_large_score_is_learnt_without_an_encoder_and_from_more_posts(figlang, tmp_path):
    def rows(numbers):
        return [
            {"text": f"{('low', 'high')[n % 2]} row {n}", "label": 5000 + n % 2 * 1000 + n}
            for n in numbers
        ]

    data = write_jsonl(tmp_path / "a.jsonl", rows(range(100)))
    figlang("train", "--data", data, "--recipe", "linear", "--out", "teacher")
    more = write_jsonl(tmp_path / "b.jsonl", rows(range(100, 400)))
    figlang("train", "--teacher", "teacher", "--unlabelled", more, "--out", "run")
    assert json.loads((tmp_path / "run/model/stage.json").read_text())["unlabelled"] == 300
    stage = Run.open(tmp_path / "run").model.child("student").child("1-convolution")
    assert stage.entry("training")["history"][-1]["validation_score"] < 150
    assert printed_rows(figlang("predict", "run", "--text", "high row"))[0]["score"] > 5850


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_common_words_come_first_and_each_has_a_vector_of_its_own(encoders, family):
    encoder = Pretrained(str(encoders[family]))
    rows = [Example(0, "the Rain", ("the Rain once",)), Example(1, "the day")]
    vocabulary = word_vocabulary(rows, (), 12, encoder)
    assert vocabulary.tokens[3:5] == ["the", "Rain"] and len(vocabulary.tokens) <= 12
    vectors = word_vectors(vocabulary, encoder, 4)
    assert vectors.shape == (len(vocabulary.tokens), 4) and len(np.unique(vectors[:5], axis=0)) == 5


def test_small_learns_from_general_replies_that_share_no_text_with_the_task(
    linear_run, encoders, tmp_path, monkeypatch
):
    monkeypatch.setattr(finishing, "export", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    leaked, clear = FIGLANG_TEXTS["reddit_testing"][0], "A reply that only SARC has"
    data_dir = write_general(tmp_path / "data", [(1, leaked, "Its parent"), (1, clear, "Another")])
    teacher = FinishedRun(folder=str(linear_run))
    built_in = small_student_of(teacher, TASKS["reddit"])
    assert built_in.general_rows and not small_student_of(teacher, TASKS["demo"]).general_rows
    flags = {"encoder": str(encoders["bert"]), "epochs": 1, "data_dir": data_dir}
    with mock.patch.object(fitting, "LabelledRows", wraps=fitting.LabelledRows) as rows:
        model = keras_figlang.train(task="demo", recipe=built_in, **flags)
    _, data, _ = rows.call_args.args
    pool = {row.response: row for row in data.unlabelled}
    assert model.folder.name == "demo-small" and leaked not in pool
    assert pool[clear].teacher and pool[clear].label is None
    # The general files repeat the demo's rows.
    assert not pool.keys() & {row.response for row in data.validation}
