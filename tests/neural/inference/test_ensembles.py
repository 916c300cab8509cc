"""Neural strategies through the commands, and their exports."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from keras_figlang.data.examples import Example
from keras_figlang.neural.inference.ensembles import load_ensembles
from keras_figlang.neural.models.term_graph import TermGraph
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.training import fitting
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.run import Run
from keras_figlang.workflows.exporting import export
from tests.support.saved_models import serve

AWKWARD = [
    Example(0, "- Dog, WIFE 🙃👩‍👩‍👧\n\n- ¡Qué DÍA, niño!", ("Oh great", "<URL>", "Rain again?")),
    Example(1, "İ ΟΔΟΣ x² a_b don’t doctor doctor"),
    Example(2, "so very long " * 3000, ("long too " * 3000,)),
    Example(3, "@USER <URL>"),
]


@pytest.fixture
def train(figlang, haha, encoders, tmp_path):
    def train(task, recipe, *flags, family="bert", layers=1):
        if isinstance(recipe, dict):
            (tmp_path / "recipe.json").write_text(json.dumps(recipe))
            recipe = "recipe.json"
        small = [
            "--encoder",
            encoders[family],
            "--train-layers",
            layers,
            "--epochs",
            1,
            "--limit",
            40,
        ]
        command = ["train", "--task", task, "--recipe", recipe, "--data-dir", haha, "--out", "run"]
        result = figlang(*command, *small, *flags)
        assert result.returncode == 0, result.stderr
        return result

    return train


def served_and_predicted(run):
    predictor = load_predictor(Run.open(run))
    outputs = predictor.predict(AWKWARD)
    served, empty = serve(run / "saved_model", AWKWARD, [])
    assert not any(empty.values())
    return served, outputs, predictor


def test_the_papers_mechanism_system_on_few_rows(train, tmp_path, monkeypatch):
    adapt, adaptations = fitting.MaskedNetwork, []
    monkeypatch.setattr(
        fitting, "MaskedNetwork", lambda *a, **k: adaptations.append(a) or adapt(*a, **k)
    )
    plan = train("haha-mechanism", "paper", "--folds", 2, "--dry-run").stdout
    assert [plan.count(work) for work in ("adapt to", "frozen layers", "fine-tune")] == [2, 1, 4]

    train("haha-mechanism", "paper", "--folds", 2)
    run = tmp_path / "run"
    assert len(adaptations) == 2 and not list(run.rglob("scratch"))
    record = json.loads((run / "model/fold-1/stage.json").read_text())
    assert record["pool"] == 40 and record["pseudo_labelled"] == 0
    served, outputs, predictor = served_and_predicted(run)
    np.testing.assert_allclose(served["probabilities"], outputs, atol=1e-5)

    # The folds store one trunk, run it once, and export it once.
    (base,) = (run / "model").glob("base-*")
    for path in run.rglob("weights.npz"):
        with np.load(path) as arrays:
            assert {name.startswith("trunk") for name in arrays} == {path.parent == base}
    (ensemble,) = load_ensembles(
        predictor.members_by_class[StoredNetwork], [predictor.target], None
    )
    graph = ensemble._run.get_concrete_function().graph
    assert sum(op.type == "Softmax" for op in graph.get_operations()) == 2 + 2 * 2
    first, second = (network for _, network in ensemble.members)
    stored = tf.train.list_variables(str(run / "saved_model/variables/variables"))
    expected = first.whole.count_params() + second.top.count_params()
    assert sum(np.prod(shape) for _, shape in stored) < 1.05 * expected


def test_a_humour_default_exports_its_folds_linear_members_and_thresholds(train, tmp_path):
    train("haha-mechanism", "default", "--folds", 2, family="xlm-roberta")
    served, outputs, predictor = served_and_predicted(tmp_path / "run")
    assert len(predictor.members) == 4
    np.testing.assert_allclose(served["probabilities"], outputs, atol=1e-5)
    assert served["label"] == list(map(predictor.target.label, predictor.decide(outputs)))


def test_a_label_set_with_a_linear_member_and_thresholds_exports(train, tmp_path):
    fused = {"kind": "average", "members": [{"class_weighting": 0.5}, "linear"]}
    train("haha-target", {"kind": "threshold", "recipe": fused}, family="xlm-roberta")
    assert (tmp_path / "run/saved_model").is_dir()
    predictor = load_predictor(Run.open(tmp_path / "run"))
    outputs = predictor.predict(AWKWARD)
    predictor = replace(predictor, thresholds=outputs.mean(axis=0) + 0.001)
    export(Heads({"": predictor}), tmp_path / "export")
    (served,) = serve(tmp_path / "export", AWKWARD)
    np.testing.assert_allclose(served["probabilities"], outputs, atol=1e-5)
    labels = [sorted(predictor.target.label(row)) for row in predictor.decide(outputs)]
    assert any(labels) and served["label"] == list(map("; ".join, labels))
    with np.load(tmp_path / "run/model/fitted/1-fine-tune/weights.npz") as arrays:
        assert arrays["head/bias"].shape == (16,)


def test_a_teacher_and_student_adapt_once_and_a_score_exports(train, tmp_path):
    adapted = {"kind": "adapt", "recipe": {"turns": 0}}
    distil = {"kind": "distil", "teacher": adapted, "student": adapted}
    result = train("haha-rating", distil, layers="all", family="roberta")
    assert result.stderr.count("Adapting to") == 1
    assert not (tmp_path / "run/model/teacher/weights.npz").exists()
    served, outputs, _ = served_and_predicted(tmp_path / "run")
    np.testing.assert_allclose(served["score"], [*outputs[:-1, 0], np.nan], atol=1e-5)
    assert np.abs(outputs - 2.5).max() < 0.8


def test_the_graph_of_a_linear_model_reads_context_as_scikit_learn_does(linear_run):
    predictor = load_predictor(Run.open(linear_run))
    context = [["", *row.context, *[""] * (3 - len(row.context))] for row in AWKWARD]
    ((_, linear),) = predictor.members
    graph = TermGraph(linear, predictor.target)
    found = graph(tf.constant([row.response for row in AWKWARD]), tf.constant(context))
    np.testing.assert_allclose(found, linear.predict(AWKWARD), atol=1e-5)
