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


@pytest.mark.parametrize(
    ("kind", "below"),
    [(FineTune, "encoder_layer_2/expand/kernel"), (Convolution, "phrases/kernel")],
)
def test_head_rate_factor_multiplies_the_heads_rate_alone(
    encoders, tmp_path, monkeypatch, kind, below
):
    """Adam's first step moves each weight that has a gradient by the rate."""
    train, moved = Steps.train, {}

    def watched(steps, *arguments, **options):
        weights = steps._model.trainable_weights
        # The convolution's head starts at zero, which would give no gradient to the layers below.
        head = steps._model.get_layer("head").kernel
        head.assign(np.random.default_rng(0).normal(size=head.shape))
        before = [weight.numpy() for weight in weights]
        result = train(steps, *arguments, **options)
        for weight, start in zip(weights, before, strict=True):
            moved[weight.path] = np.abs(weight.numpy() - start).max()
        return result

    monkeypatch.setattr(Steps, "train", watched)
    rows = DEMO.read("test")
    recipe = kind(
        encoder=str(encoders["roberta"]), epochs=1, learning_rate=1e-3, head_rate_factor=7
    )
    recipe.fit(
        TrainingData(DEMO.target, rows[:8], rows[8:12], 0),
        Stage(tmp_path / "model", tmp_path / "logs"),
        Execution(),
    )
    assert (moved[below], moved["head/kernel"]) == pytest.approx((1e-3, 7e-3), rel=0.01)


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


@pytest.mark.parametrize("name", ["epochs", "learning_rate", "class_weighting", "head_rate_factor"])
def test_build_refuses_what_only_training_reads(name):
    with pytest.raises(InputError, match=f"{name}= does not apply"):
        keras_figlang.build(**{name: 1})
