"""From a name, a file or an object, and the flags that change it, to a recipe."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from keras_figlang.data.files.text import read_text
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.loading import parse_recipe
from keras_figlang.recipes.named import named_recipes
from keras_figlang.recipes.several_heads import for_heads, require_sound_sharing
from keras_figlang.recipes.starting import Start, starting_from
from keras_figlang.runs.interfaces import Fields, Recipe
from keras_figlang.runs.run import Run
from keras_figlang.runs.settings_model import SettingError
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.multi_head import MultiHead
from keras_figlang.strategies.threshold import Threshold


def choose_recipe(
    recipe: str | Fields | Recipe,
    task: Task,
    flags: dict[str, Any],
    teacher: Run | None = None,
    start: Start | None = None,
) -> Recipe:
    """A named recipe, one in a file, or one given whole, with `flags` in place of its settings."""
    named, source = named_recipes(task, flags.get("encoder"), teacher), "The recipe"
    if isinstance(recipe, str) and recipe.casefold() not in named:
        if not Path(recipe).is_file():
            raise InputError(
                f"Unknown recipe {recipe!r}. Choose from {', '.join(named)}, or give a file."
            )
        source, recipe = recipe, _read_file(Path(recipe))
    built: list[Recipe] = []

    def build(name: str) -> Recipe:
        built.append(named[name]())
        return built[-1]

    chosen = parse_recipe(recipe, source, {name: partial(build, name) for name in named})
    if task.heads and not isinstance(chosen, MultiHead):
        chosen = for_heads(task, [chosen] * len(task.heads))
    require_runs_are_teachers(chosen, source)
    if teacher and not any(isinstance(part, FinishedRun) for part in chosen.walk()):
        raise InputError("--teacher goes with --recipe fast or small.")
    flags = dict(flags)
    folds = flags.pop("folds", None)
    models = [part for part in chosen.walk() if _is_model(part)]
    for flag in flags:
        if flag == "kind" or not any(flag in type(model).model_fields for model in models):
            raise InputError(f"{_flag(flag)} does not apply to a {chosen.short_name} recipe.")
    try:
        if start:
            chosen = starting_from(start, chosen, task, flags, built)
        chosen = _with_flags(chosen, flags)
        chosen = chosen if folds is None else _with_folds(chosen, folds)
    except SettingError as error:
        raise InputError(error.about(_flag)) from error
    require_sound_sharing(chosen)
    return chosen


def require_runs_are_teachers(recipe: Recipe, source: str) -> None:
    """Anywhere else, the new run would need the other's folder to predict."""
    runs = sum(isinstance(part, FinishedRun) for part in recipe.walk())
    teachers = (part.teacher for part in recipe.walk() if isinstance(part, Distil))
    if runs > sum(isinstance(each, FinishedRun) for each in teachers):
        raise InputError(f"{source}: a finished run can only be a teacher.")


def _with_flags(recipe: Recipe, flags: dict[str, Any]) -> Recipe:
    """Each flag goes to every model that has that setting."""
    if _is_model(recipe):
        return recipe.replace(**{f: flags[f] for f in flags if f in type(recipe).model_fields})
    recipe = recipe.map_parts(lambda part: _with_flags(part, flags))
    if isinstance(recipe, Adapt) and "epochs" in flags:
        return recipe.replace(epochs=min(recipe.epochs, recipe.fine_tune.epochs))
    return recipe


def _with_folds(recipe: Recipe, folds: int) -> Recipe:
    """`--folds` sets every k-fold of a recipe, or adds one. One fold takes them away."""

    def set_all(part: Recipe) -> Recipe:
        part = part.map_parts(set_all)
        if not isinstance(part, KFold):
            return part
        return part.recipe if folds == 1 else part.replace(folds=folds)

    if folds == 1 or recipe.has_folds:
        return set_all(recipe)
    # Inside a threshold, which is then chosen on the out-of-fold predictions.
    around_threshold = isinstance(recipe, Adapt) and isinstance(recipe.recipe, Threshold)
    if around_threshold or isinstance(recipe, MultiHead | Threshold):
        return recipe.map_parts(lambda part: _with_folds(part, folds))
    return KFold(recipe, folds=folds)


def _is_model(recipe: Recipe) -> bool:
    return not (recipe.parts or recipe.has_seen_the_rows)


def _read_file(path: Path) -> Fields:
    def each_once(pairs: list[tuple[str, Any]]) -> Fields:
        for name, count in Counter(name for name, _ in pairs).items():
            if count > 1:
                raise InputError(f"{path}: {name!r} is given twice.")
        return dict(pairs)

    try:
        settings = json.loads(read_text(path), object_pairs_hook=each_once)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: a value is too long or too deeply nested.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold one JSON object of settings.")
    return settings


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
