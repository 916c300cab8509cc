"""`--from RUN`: a recipe whose networks start from a finished run's."""

from typing import Any, NamedTuple

from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import TrainedRun
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import Run

# With these as in the run, the new network begins as the same model.
_SAME_MODEL = {"arch", "pooling", "lstm_units", "head_units", "head_activation"}
_SAME_MODEL |= {"cleaning", "layout", "turns", "max_length"}


class Start(NamedTuple):
    """A run to start from: its folder, the recipe of its first network, and that one's depth."""

    folder: str
    recipe: FineTune
    layers: int

    @classmethod
    def of(cls, run: Run) -> "Start":
        layers = TrainedRun(str(run.folder)).config.layers
        recipe = next(part for part in recipe_of(run).walk() if isinstance(part, FineTune))
        return cls(str(run.folder), recipe, layers)


def starting_from(
    start: Start, recipe: Recipe, task: Task, flags: dict[str, Any], *, is_named: bool
) -> Recipe:
    """The run's settings replace those of a named recipe, but not those that the user gave."""
    trained = start.recipe
    if not any(isinstance(part, FineTune) for part in recipe.walk()):
        raise InputError(f"--from does not apply to a {recipe.short_name} recipe.")

    def change(part: Recipe) -> Recipe:
        if not isinstance(part, FineTune):
            return part.map_parts(change)
        given = {} if is_named else part.model_dump(exclude_unset=True)
        if "encoder" in given | flags:
            raise InputError("--from gives the encoder. Leave out the other one.")
        same_arch = (given | flags).get("arch", trained.arch) == trained.arch
        inherited = trained.model_dump(include=_SAME_MODEL if same_arch else {"cleaning"})
        inherited |= {"encoder": start.folder, "keep_depth": 1.0}
        if not task.has_context:
            inherited.pop("turns", None)
        if isinstance(part.train_layers, int):
            inherited["train_layers"] = min(part.train_layers, start.layers)
        return part.replace(**inherited | given)

    return change(recipe)
