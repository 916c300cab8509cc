import json

import pytest

from keras_figlang import Average, FineTune, KFold, Linear, Threshold
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.recipes.choosing import choose_recipe


@pytest.mark.parametrize(("task", "length"), [("reddit", 80), ("twitter", 126)])
def test_the_papers_recipe(task, length):
    recipe = choose_recipe("paper", TASKS[task], {})
    assert (recipe.encoder, recipe.train_layers) == ("FacebookAI/roberta-large", "all")
    assert (recipe.max_length, recipe.turns, recipe.layout) == (length, "all", "paper")
    assert (recipe.cleaning, recipe.pooling, recipe.learning_rate) == ("paper", "cls", 3e-5)
    assert choose_recipe("paper", TASKS[task], {"encoder": "roberta-base"}).learning_rate == 5e-5


@pytest.mark.parametrize("name", ["default", "best", "paper", "linear"])
def test_a_recipe_written_to_a_file_is_the_same_recipe(tmp_path, name):
    recipe = choose_recipe(name, TASKS["reddit"], {})
    (tmp_path / "mine.json").write_text(recipe.model_dump_json(), "utf-8-sig")
    assert choose_recipe(str(tmp_path / "mine.json"), TASKS["twitter"], {}) == recipe
    longer = choose_recipe(str(tmp_path / "mine.json"), TASKS["twitter"], {"turns": "7"})
    assert {model.turns for model in longer.parts or [longer]} == {7}


def test_a_misspelt_setting_in_a_file_is_named(tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps({"epoks": 3}))
    with pytest.raises(InputError, match=r"mine\.json: 'epoks' does not apply"):
        choose_recipe(str(tmp_path / "mine.json"), TASKS["reddit"], {})


@pytest.mark.parametrize(
    ("flags", "kept", "trained"),
    [({}, 10, 4), ({"train_layers": "11"}, 11, 11), ({"train_layers": "all"}, 12, "all")],
)
def test_layers_that_are_asked_for_are_never_cut(encoders, flags, kept, trained):
    encoder = Pretrained(str(encoders["bert"])).config.model_copy(update={"layers": 12})
    network = choose_recipe("default", TASKS["reddit"], flags).network(
        encoder, TASKS["reddit"].target
    )
    assert (network.encoder.layers, network.train_layers) == (kept, trained)


def kinds(recipe):
    return " ".join(part.kind for part in recipe.walk())


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("haha-humor", "k-fold distil adapt fine-tune adapt fine-tune"),
        ("haha-rating", "k-fold average adapt fine-tune xgboost lightgbm"),
        ("haha-mechanism", "k-fold pseudo-label adapt fine-tune"),
        ("haha-target", "k-fold pseudo-label fine-tune"),
    ],
)
def test_the_humour_papers_systems_and_their_files(tmp_path, task, expected):
    recipe = choose_recipe("paper", TASKS[task], {})
    assert kinds(recipe) == expected
    (tmp_path / "mine.json").write_text(recipe.model_dump_json())
    assert choose_recipe(str(tmp_path / "mine.json"), TASKS[task], {}) == recipe


def test_flags_reach_every_model_of_a_nested_recipe():
    flags = {"encoder": "mine", "epochs": "1", "learning_rate": "0.1", "folds": 2}
    recipe = choose_recipe("paper", TASKS["haha-humor"], flags)
    assert recipe.folds == 2
    for adapted in recipe.recipe.parts:
        assert (adapted.epochs, adapted.learning_rate) == (1, 5e-5)
        assert (adapted.recipe.encoder, adapted.recipe.learning_rate) == ("mine", 0.1)


@pytest.mark.parametrize(
    ("name", "task", "folds", "expected"),
    [
        ("default", "reddit", 3, "k-fold fine-tune"),
        ("default", "reddit", 1, "fine-tune"),
        ("default", "haha-target", 3, "threshold k-fold average fine-tune linear"),
        ("paper", "haha-target", 1, "pseudo-label fine-tune"),
    ],
)
def test_folds_are_added_and_taken_away(name, task, folds, expected):
    assert kinds(choose_recipe(name, TASKS[task], {"folds": folds})) == expected


def test_folds_go_inside_a_threshold_that_is_inside_an_adaptation():
    recipe = {"kind": "adapt", "recipe": {"kind": "threshold", "recipe": {}}}
    chosen = choose_recipe(recipe, TASKS["reddit"], {"folds": 3})
    assert [part.kind for part in chosen.walk()] == ["adapt", "threshold", "k-fold", "fine-tune"]


def test_a_recipe_object_is_its_file():
    recipe = Threshold(KFold(Average([FineTune(epochs=3), Linear()], weights="held-out"), folds=3))
    assert choose_recipe(json.loads(recipe.model_dump_json()), TASKS["reddit"], {}) == recipe
    flagged = choose_recipe(recipe, TASKS["reddit"], {"epochs": 1, "folds": 1})
    assert flagged == Threshold(Average([FineTune(epochs=1), Linear()], weights="held-out"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FineTune(epochs=0), "FineTune: 'epochs' cannot be 0"),
        (lambda: Linear(epochs=1), "'epochs' does not apply"),
        (lambda: KFold("linear"), "'recipe' cannot be 'linear'"),
        (lambda: Linear().replace(turns=-1), "'turns' cannot be -1"),
    ],
)
def test_a_recipe_object_is_checked_when_it_is_made(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_setting_that_a_file_gives_twice_is_refused(tmp_path):
    (tmp_path / "mine.json").write_text('{"epochs": 1, "epochs": 2}')
    with pytest.raises(InputError, match="'epochs' is given twice"):
        choose_recipe(str(tmp_path / "mine.json"), TASKS["reddit"], {})
