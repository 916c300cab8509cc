"""`--from RUN`: a recipe whose networks start from a finished run's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import ABOVE_ENCODER, TrainedRun
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.specs.encoder_config import AUTO_TRAIN_LAYERS, TrainLayers
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.runs.interfaces import CountOrAll, Recipe
from keras_figlang.runs.run import Run

# With these as in the run, the new network begins as the same model.
_SAME_MODEL = {*ABOVE_ENCODER, "cleaning", "layout", "turns", "max_length"}


class Start(NamedTuple):
    """A run to start from: its folder, the recipe of its first network, and that one's depth."""

    folder: str
    recipe: FineTune
    layers: int
    # Where it has several encoders, their trained layers differ and cannot become one trunk.
    unshared_layers: CountOrAll = 0

    @classmethod
    def of(cls, run: Run) -> "Start":
        trained = TrainedRun(str(run.folder))
        unshared = trained.network.settings.train_layers if trained.encoders > 1 else 0
        recipe = next(part for part in recipe_of(run.whole).walk() if isinstance(part, FineTune))
        return cls(str(run.folder), recipe, trained.config.layers, unshared)


def starting_from(
    start: Start, recipe: Recipe, task: Task, flags: dict[str, Any], named: Sequence[Recipe]
) -> Recipe:
    """The run's settings replace those of the `named` parts, but not those that the user gave."""
    trained = start.recipe
    if not any(isinstance(part, FineTune) for part in recipe.walk()):
        raise InputError(f"--from does not apply to a {recipe.short_name} recipe.")

    def change(part: Recipe) -> Recipe:
        if not isinstance(part, FineTune):
            return part.map_parts(change)
        is_named = any(part is each for whole in named for each in whole.walk())
        given = {} if is_named else part.model_dump(exclude_unset=True)
        if "encoder" in given | flags:
            raise InputError("--from gives the encoder. Leave out the other one.")
        same_arch = (given | flags).get("arch", trained.arch) == trained.arch
        inherited = trained.model_dump(include=_SAME_MODEL if same_arch else {"cleaning"})
        inherited |= {"encoder": start.folder, "keep_depth": 1.0}
        if not task.has_context:
            inherited.pop("turns", None)
        if (given | flags).get("head_units") == 0:
            inherited.pop("head_activation", None)
        inherited["train_layers"] = _train_layers(part, start, same_arch)
        return part.replace(**inherited | given)

    return change(recipe)


def _train_layers(part: FineTune, start: Start, same_arch: bool) -> TrainLayers:
    least = start.unshared_layers if same_arch else 0
    if part.train_layers == "auto" and not least:
        return "auto"
    wanted = AUTO_TRAIN_LAYERS if part.train_layers == "auto" else part.train_layers
    return "all" if wanted == "all" or least == "all" else max(least, min(wanted, start.layers))
