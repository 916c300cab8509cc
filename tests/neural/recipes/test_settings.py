"""A setting has its effect, or is refused."""

import numpy as np
import pytest

import keras_figlang
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.training.steps import Steps
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage

DEMO = TASKS["demo"]


def first_step(recipe, folder):
    """Each weight's value before training, and its change in the one step that training takes."""
    train, before, change = Steps.train, {}, {}

    def watched(steps, *arguments, **options):
        weights = steps._model.trainable_weights
        # The convolution's head starts at zero, which would give no gradient to the layers below.
        head = next(weight for weight in weights if weight.path == "head/kernel")
        head.assign(np.random.default_rng(0).normal(size=head.shape))
        before.update({weight.path: weight.numpy() for weight in weights})
        result = train(steps, *arguments, **options)
        change.update({weight.path: weight.numpy() - before[weight.path] for weight in weights})
        return result

    rows = DEMO.read("test")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Steps, "train", watched)
        recipe.replace(epochs=1, learning_rate=1e-3).fit(
            TrainingData(DEMO.target, rows[:8], rows[8:12], 0),
            Stage(folder / "model", folder / "logs"),
            Execution(),
        )
    return before, change


def rates(change, *paths):
    """Adam's first step moves each weight that has a gradient by its rate."""
    return [np.abs(change[path]).max() for path in paths]


@pytest.mark.parametrize(
    ("kind", "below"),
    [(FineTune, "encoder_layer_2/expand/kernel"), (Convolution, "phrases/kernel")],
)
def test_head_rate_factor_multiplies_the_heads_rate_alone(encoders, tmp_path, kind, below):
    _, change = first_step(kind(encoder=str(encoders["roberta"]), head_rate_factor=7), tmp_path)
    assert rates(change, below, "head/kernel") == pytest.approx([1e-3, 7e-3], rel=0.01)


def test_layer_decay_lowers_the_rates_and_weight_decay_shrinks_matrices_at_them(encoders, tmp_path):
    recipe = FineTune(encoder=str(encoders["roberta"]), train_layers="all", layer_decay=0.5)
    before, plain = first_step(recipe, tmp_path / "plain")
    layers = [f"encoder_layer_{depth}/expand/kernel" for depth in (2, 1, 0)]
    matrices = ["head/kernel", *layers, "encoder_embeddings/tokens/embeddings"]
    expected = 1e-3 * np.array([1, 1, 1 / 2, 1 / 4, 1 / 8])
    assert rates(plain, *matrices) == pytest.approx(expected, rel=0.01)

    _, decayed = first_step(recipe.replace(weight_decay=0.5), tmp_path / "decayed")
    for path, rate in zip(matrices, expected, strict=True):
        np.testing.assert_allclose(
            plain[path] - decayed[path], 0.5 * rate * before[path], atol=5e-7
        )
    untouched = {path for path in plain if np.array_equal(plain[path], decayed[path])}
    assert untouched == {path for path in plain if path.endswith(("bias", "gamma", "beta"))}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--layer-decay", 0.9, "--train-layers", 1], "does not apply to --train-layers 1"),
        (["--layer-decay", 0], "--layer-decay cannot be"),
        (["--weight-decay", -1], "--weight-decay cannot be"),
    ],
)
def test_a_decay_that_would_do_nothing_is_refused(figlang, encoders, flags, message):
    result = figlang("train", "--task", "demo", "--encoder", encoders["roberta"], *flags)
    assert result.returncode == 2 and message in result.stderr


def test_the_papers_own_decay_is_not_refused(encoders):
    recipe = choose_recipe("paper", DEMO, {"encoder": str(encoders["roberta"]), "train_layers": 1})
    assert recipe.layer_decay < 1
    assert recipe.replace(max_length=16).settings(DEMO.target).network.train_layers == 1


@pytest.mark.parametrize("flag", ["weight_decay", "layer_decay"])
def test_only_fine_tuning_has_decays(flag):
    with pytest.raises(InputError, match="does not apply"):
        choose_recipe({"kind": "convolution"}, DEMO, {flag: 0.5})


@pytest.mark.parametrize(
    "given", [{"lstm_units": 64}, {"lstm_units": 64, "arch": "siamese"}, {"none_label": False}]
)
def test_a_setting_that_nothing_would_read_is_refused_but_not_in_a_runs_record(given):
    recipe = choose_recipe(given, DEMO, {})
    with pytest.raises(InputError, match=f"'{next(iter(given))}' does not apply"):
        recipe.check(DEMO)
    choose_recipe(recipe.model_dump(), DEMO, {}).check(DEMO)


@pytest.mark.parametrize("arch", ["single", "lstm", "siamese", "siamese-or", "dual"])
def test_the_papers_recipe_goes_with_every_architecture(arch):
    recipe = choose_recipe("paper", DEMO, {"arch": arch})
    recipe.check(DEMO)
    assert recipe.arch == arch


@pytest.mark.parametrize(
    "name", ["epochs", "learning_rate", "class_weighting", "head_rate_factor", "weight_decay"]
)
def test_build_refuses_what_only_training_reads(name):
    with pytest.raises(InputError, match=f"{name}= does not apply"):
        keras_figlang.build(**{name: 1})
