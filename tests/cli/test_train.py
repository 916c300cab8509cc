import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.files import weights_of
from tests.support.processes import run_figlang


@pytest.fixture(scope="module")
def trained(encoders, tmp_path_factory):
    """A run from a fresh process, then moved, with its encoder gone."""
    root = tmp_path_factory.mktemp("trained")
    encoder = shutil.copytree(encoders["roberta"], root / "encoder")
    flags = [
        "--encoder",
        encoder,
        "--train-layers",
        1,
        "--epochs",
        6,
        "--learning-rate",
        0.01,
        "--precision",
        "float32",
    ]
    result = run_figlang("train", "--task", "demo", *flags, cwd=root)
    assert (result.returncode, result.stdout) == (0, "saved_models/demo-single\n"), result.stderr
    shutil.rmtree(encoder)
    return (root / "saved_models/demo-single").rename(root / "moved"), result.stderr


def training_of(run):
    return json.loads((run / "model/stage.json").read_text())["training"]


def test_the_screen_shows_the_plan_and_progress_and_nothing_else(trained):
    headings = {line.split()[0] for line in trained[1].splitlines() if line.strip()}
    plan = {
        "Task",
        "Note",
        "Model",
        "Text",
        "Training",
        "Device",
        "Cache",
        "Stage",
        "Folder",
        "Estimate",
    }
    # A tiny encoder's first epoch may end at chance.
    assert headings - {"After"} == plan | {"Frozen", "Epoch", "Validation:", "Exporting", "Done"}


def test_it_learns_and_keeps_the_best_epoch(figlang, trained):
    history = training_of(trained[0])["history"]
    assert history[-1]["train_loss"] < history[0]["train_loss"]
    report = json.loads(figlang("evaluate", trained[0], "--split", "validation", "--json").stdout)
    best = history[training_of(trained[0])["best_epoch"] - 1]["validation_score"]
    assert report["metrics"]["macro_f1"] == pytest.approx(best)


def test_a_later_worse_epoch_is_not_the_one_kept(figlang, encoders, tmp_path, monkeypatch):
    from keras_figlang.neural.training.trainer import Trainer

    heads, scores = [], iter([0.5, 0.9, 0.6])

    def validate(loop, logits):
        heads.append(loop.model.get_layer("head").kernel.numpy())
        return 1.0, next(scores)

    monkeypatch.setattr(Trainer, "_loss_and_score", validate)
    flags = ["--encoder", encoders["bert"], "--train-layers", 0, "--epochs", 3, "--limit", 40]
    assert figlang("train", "--task", "demo", *flags, "--out", "run").returncode == 0
    assert training_of(tmp_path / "run")["best_epoch"] == 2
    kept = weights_of(tmp_path / "run")["head/kernel"]
    assert [np.array_equal(kept, head) for head in heads] == [False, True, False]


def test_tensorboard_has_the_curves_and_the_settings(trained):
    tags = set(EventAccumulator(str(trained[0] / "logs")).Reload().Tags()["tensors"])
    assert tags >= {"train/loss", "train/learning_rate", "train/rows_per_second", "settings"}
    assert tags >= {"validation/loss", "validation/macro_f1"}


def test_the_finished_folder_is_without_optimizer_state(trained):
    run = trained[0]
    assert {path.name for path in (run / "model").iterdir()} == {
        "stage.json",
        "validation.npz",
        "vocabulary.json",
        "weights.npz",
    }
    names = set(weights_of(run))
    assert {name.split("/")[0] for name in names} == {
        "trunk_embeddings",
        "trunk_layer_0",
        "encoder_layer_1",
        "head",
    }
    assert names >= {"trunk_embeddings/tokens/embeddings", "encoder_layer_1/attention_norm/gamma"}


def test_export_writes_an_empty_folder_only(figlang, trained):
    assert figlang("export", trained[0], "--out", ".").returncode == 0
    assert {path.name for path in Path().iterdir()} >= {"saved_model.pb", "variables"}
    assert figlang("export", trained[0], "--out", ".").returncode == 2


def test_a_dry_run_prints_the_plan_and_writes_nothing(figlang, encoders, tmp_path):
    result = figlang("train", "--task", "demo", "--encoder", encoders["bert"], "--dry-run")
    assert "324 training rows, 36 validation rows" in result.stdout
    assert "Estimate" in result.stdout
    assert not list(tmp_path.iterdir())
