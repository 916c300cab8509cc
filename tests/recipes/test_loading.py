import json

import pytest

from keras_figlang.data.tasks import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained import Pretrained
from keras_figlang.recipes.loading import choose_recipe


@pytest.mark.parametrize(("task", "length"), [("reddit", 80), ("twitter", 126)])
def test_the_papers_recipe(task, length):
    recipe = choose_recipe("paper", task, {})
    assert (recipe.encoder, recipe.train_layers) == ("FacebookAI/roberta-large", "all")
    assert (recipe.max_length, recipe.turns, recipe.layout) == (length, "all", "paper")
    assert (recipe.cleaning, recipe.pooling, recipe.learning_rate) == ("paper", "cls", 1e-5)
    assert choose_recipe("paper", task, {"encoder": "roberta-base"}).learning_rate == 2e-5


@pytest.mark.parametrize("name", ["default", "paper", "linear"])
def test_a_recipe_written_to_a_file_is_the_same_recipe(tmp_path, name):
    recipe = choose_recipe(name, "reddit", {})
    (tmp_path / "mine.json").write_text(recipe.model_dump_json(), "utf-8-sig")
    assert choose_recipe(str(tmp_path / "mine.json"), "twitter", {}) == recipe
    assert choose_recipe(str(tmp_path / "mine.json"), "twitter", {"turns": "7"}).turns == 7


def test_a_misspelt_setting_in_a_file_is_named(tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps({"epoks": 3}))
    with pytest.raises(InputError, match=r"mine\.json: 'epoks' does not apply"):
        choose_recipe(str(tmp_path / "mine.json"), "reddit", {})


@pytest.mark.parametrize(
    ("flags", "kept", "trained"),
    [({}, 10, 4), ({"train_layers": "11"}, 11, 11), ({"train_layers": "all"}, 12, "all")],
)
def test_layers_that_are_asked_for_are_never_cut(encoders, flags, kept, trained):
    encoder = Pretrained(str(encoders["bert"])).config.model_copy(update={"layers": 12})
    network = choose_recipe("default", "reddit", flags).network(encoder, TASKS["reddit"].target)
    assert (network.encoder.layers, network.train_layers) == (kept, trained)
