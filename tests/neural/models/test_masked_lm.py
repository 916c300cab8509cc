import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.models.masked_lm import MaskedNetwork
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.devices import Devices
from keras_figlang.neural.training.input_pipeline import InputPipeline
from keras_figlang.neural.training.steps import Steps
from keras_figlang.neural.training.training_set import MaskedRows
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.k_fold import KFold

DEMO = TASKS["demo"]
ROWS = DEMO.read("test")


def test_each_epoch_hides_other_words_and_never_a_separator(encoders):
    pretrained = Pretrained(str(encoders["roberta"]))
    vocabulary, training_set = (
        pretrained.vocabulary,
        MaskedRows(
            FineTune(encoder=pretrained.name).settings(DEMO.target), ROWS, [], pretrained, 0
        ),
    )

    def joined(epoch, view, part):
        return np.concatenate([getattr(row[view], part) for row in training_set.epoch(epoch)[0]])

    shown, answers = joined(0, "conversation", "ids"), joined(0, "answers", "ids")
    hidden = joined(0, "answers", "roles") == 1
    assert hidden.mean() == pytest.approx(0.14, abs=0.02)
    assert (shown[~hidden] == answers[~hidden]).all()
    assert np.mean(shown[hidden] == vocabulary.tokens.index("<mask>")) == pytest.approx(
        0.8, abs=0.06
    )
    assert not {vocabulary.start_id, vocabulary.end_id} & set(answers[hidden])
    assert (hidden != joined(1, "answers", "roles")).any()


def test_the_loss_falls_and_both_of_duals_tops_start_from_the_result(encoders, tmp_path):
    encoder = str(encoders["bert"])
    frozen_in_effect = {"epochs": 1, "learning_rate": 1e-12, "batch_size": 32}
    inner = FineTune(
        encoder=encoder, arch="dual", keep_depth=0.67, train_layers=1, **frozen_in_effect
    )
    stage = Stage(tmp_path / "model", tmp_path / "logs")
    data = TrainingData(DEMO.target, ROWS[:64], ROWS[64:], seed=0)
    Adapt(recipe=inner, epochs=3, learning_rate=0.02).fit(data, stage, Execution())
    record = stage.entry("adaptation")
    assert record["history"][-1]["validation_loss"] < record["validation_loss_before"] - 0.1
    with np.load(stage.folder / "weights.npz") as arrays:
        response, context, trunk = (
            arrays[f"{layer}/expand/kernel"]
            for layer in ("response_encoder_layer_1", "context_encoder_layer_1", "trunk_layer_0")
        )
    np.testing.assert_allclose(response, context, atol=1e-6)
    assert np.abs(response - Pretrained(encoder).weight(1, "expand", "kernel")).max() > 0.01
    np.testing.assert_array_equal(trunk, Pretrained(encoder).weight(0, "expand", "kernel"))


def test_folds_inside_start_from_one_adaptation_and_stay_held_out(encoders, tmp_path, caplog):
    encoder = str(encoders["bert"])
    inner = FineTune(encoder=encoder, keep_depth=0.67, train_layers=1, learning_rate=1e-12)
    recipe = Adapt(KFold(inner.replace(epochs=1), folds=2), epochs=1, learning_rate=0.02)
    stage = Stage(tmp_path / "model", tmp_path / "logs")
    data = TrainingData(DEMO.target, ROWS[:64], ROWS[64:], seed=0)
    with caplog.at_level("INFO", "keras_figlang"):
        recipe.fit(data, stage, Execution())
    assert caplog.text.count("Adapting to") == 1
    kernels = []
    for fold in (stage.child("fold-1"), stage.child("fold-2")):
        assert fold.entry("adaptation")["texts"] == len(recipe.texts(data).train)
        with np.load(fold.folder / "weights.npz") as arrays:
            kernels.append(arrays["encoder_layer_1/expand/kernel"])
    np.testing.assert_allclose(*kernels, atol=1e-6)
    assert np.abs(kernels[0] - Pretrained(encoder).weight(1, "expand", "kernel")).max() > 0.01
    assert len(recipe.held_out(data, stage, Execution()).outputs) == len(ROWS)


def test_the_positive_corpus_is_the_positive_training_texts():
    data = TrainingData(DEMO.target, ROWS[:64], ROWS[64:], 0, [replace(ROWS[0], label=None)])
    texts = Adapt(recipe=FineTune(), corpus="positive").texts(data).train
    expected = {row.response for row in ROWS[:64] if row.label == "SARCASM"}
    assert {row.response for row in texts} == expected


def test_an_encoder_without_a_mlm_head_is_refused(figlang, encoders, tmp_path):
    path = shutil.copytree(encoders["bert"], tmp_path / "encoder") / "model.safetensors"
    save_file({name: array for name, array in load_file(path).items() if "cls." not in name}, path)
    with pytest.raises(InputError, match="without its MLM head"):
        Pretrained(str(path.parent)).require_mlm_head()
    (tmp_path / "recipe.json").write_text('{"kind": "adapt", "recipe": {}}')
    flags = ["--recipe", "recipe.json", "--encoder", path.parent, "--dry-run"]
    assert "without its MLM head" in figlang("train", "--task", "demo", *flags).stderr


def test_the_step_compiles_with_xla_at_fixed_shapes(encoders):
    recipe = FineTune(encoder=str(encoders["xlm-roberta"]), train_layers="all", max_length=24)
    pretrained = Pretrained(recipe.encoder)
    settings = recipe.network(pretrained.config.model_copy(update={"layers": 1}), DEMO.target)
    devices = Devices("as a TPU", tf.distribute.get_strategy(), "mixed_bfloat16", compiled=True)
    with devices.building():
        network = MaskedNetwork(settings, static_shapes=True)
    network.load_pretrained(pretrained)
    training_set = MaskedRows(recipe.settings(DEMO.target), ROWS[:4], [], pretrained, 0)
    factors = [1.0] * len(network.model.trainable_weights)
    steps = Steps(network.model, training_set.loss, factors, devices)
    rows, batches = training_set.epoch(0)
    fed = steps.distribute(
        InputPipeline(size=4, length=24).dataset(rows, training_set.labels, batches)
    )
    assert 4 < steps.train(fed, rate=1e-3, step=0).loss < 9
