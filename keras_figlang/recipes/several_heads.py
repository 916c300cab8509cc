"""From a recipe for each label column to one recipe, in which they share their networks."""

import itertools
from collections.abc import Iterator, Sequence

from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.recipes.shared_network import SharedNetwork
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.multi_head import MultiHead
from keras_figlang.strategies.threshold import Threshold


def for_heads(task: Task, recipes: Sequence[Recipe]) -> MultiHead:
    """A score gets no threshold."""
    heads = []
    for recipe, head in zip(recipes, task.heads.values(), strict=True):
        is_idle = isinstance(recipe, Threshold) and isinstance(head.target, Score)
        heads.append(_shared(recipe.parts[0] if is_idle else recipe, itertools.count(1)))
    return MultiHead(heads)


def require_sound_sharing(recipe: Recipe) -> None:
    """A shared network learns from every training row, with one set of settings."""
    heads = recipe.heads if isinstance(recipe, MultiHead) else []
    inside = [part for head in heads or [recipe] for part in head.walk()]
    networks = [[p for p in head.walk() if isinstance(p, SharedNetwork)] for head in heads]
    if any(isinstance(part, MultiHead if heads else MultiHead | SharedNetwork) for part in inside):
        raise InputError(
            "A multi-head recipe must be the outermost one, around any shared network."
        )
    if any(each != networks[0] or len({n.number for n in each}) < len(each) for each in networks):
        raise InputError("Every head must have the same shared networks, each with its own number.")
    for part in inside:
        has_network = any(isinstance(each, SharedNetwork) for each in part.walk())
        if has_network and not isinstance(part, SharedNetwork | Threshold | Average):
            raise InputError(
                f"The heads share one network, which cannot be inside a {part.kind}. Leave that "
                "out, or train each label column on its own."
            )


def _shared(recipe: Recipe, numbers: Iterator[int]) -> Recipe:
    if isinstance(recipe, FineTune | Adapt):
        return SharedNetwork(recipe, number=next(numbers))
    return recipe.map_parts(lambda part: _shared(part, numbers))
