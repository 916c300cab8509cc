"""From a name, a file or a run's record to a checked recipe."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from keras_figlang.classical.linear import Linear
from keras_figlang.classical.trees import LightGBM, XGBoost
from keras_figlang.data.text_files import read_text
from keras_figlang.errors import InputError
from keras_figlang.neural.adaptation import Adapt
from keras_figlang.neural.recipe import FineTune
from keras_figlang.recipes.folding import with_folds
from keras_figlang.recipes.named import NAMES, named_recipe
from keras_figlang.runs.interfaces import Fields, Recipe
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import Run
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.pseudo_label import PseudoLabel
from keras_figlang.strategies.threshold import Threshold

_MODELS = (FineTune, Linear, XGBoost, LightGBM)
KINDS: dict[str, type[Recipe]] = {
    kind.model_fields["kind"].default: kind
    for kind in (*_MODELS, Adapt, Distil, KFold, Average, PseudoLabel, Threshold)
}
# The fields that hold recipes.
_PARTS = ("recipe", "teacher", "student", "members")
_MAX_DEPTH = 12


def choose_recipe(name: str, task: str, flags: dict[str, Any]) -> Recipe:
    """The named recipe or the one in the file `name`, with `flags` in place of its settings."""
    if name.casefold() in NAMES:
        settings: Any = name
    elif Path(name).is_file():
        settings = _read_file(Path(name))
    else:
        raise InputError(
            f"Unknown recipe {name!r}. Choose from {', '.join(NAMES)}, or give a file."
        )
    flags = dict(flags)
    settings = _spelt_out(settings, task, flags.get("encoder"), name)
    if folds := flags.pop("folds", None):
        settings = with_folds(settings, folds)
    builder = _Builder(flags)
    recipe = builder.build(settings, name)
    if unused := [flag for flag in flags if flag not in builder.used_flags]:
        raise InputError(f"{_flag(unused[0])} does not apply to a {recipe.short_name} recipe.")
    return recipe


def recipe_of(run: Run) -> Recipe:
    return _Builder({}).build(run.settings.recipe, str(run.folder))


def load_predictor(run: Run) -> Predictor:
    return recipe_of(run).load(run.settings.target, run.model)


def _read_file(path: Path) -> Fields:
    try:
        settings = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: a value is too long or too deeply nested.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold one JSON object of settings.")
    return settings


def _spelt_out(value: Any, task: str, encoder: str | None, source: str, depth: int = 0) -> Any:
    """With the settings of each named recipe in place of its name."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{source}: recipes are nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, str) and value.casefold() in NAMES:
        return named_recipe(value.casefold(), task, encoder)
    if isinstance(value, list):
        return [_spelt_out(item, task, encoder, source, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {name: value[name] for name in _PARTS if name in value}
    return value | {
        name: _spelt_out(part, task, encoder, source, depth + 1) for name, part in parts.items()
    }


@dataclass
class _Builder:
    """Builds a recipe from the inside out. Each flag goes to every model that has that setting."""

    flags: dict[str, Any]
    used_flags: set[str] = field(default_factory=set)

    def build(self, settings: Any, source: str) -> Recipe:
        if not isinstance(settings, dict):
            raise InputError(
                f"{source} must be an object of settings, or one of {', '.join(NAMES)}."
            )
        name = str(settings.get("kind", "fine-tune"))
        if name not in KINDS:
            raise InputError(f"{source}: unknown kind {name!r}. Choose from {', '.join(KINDS)}.")
        kind, fields = KINDS[name], KINDS[name].model_fields
        parts = {
            part: self._part(settings[part], part, f"{source}, {part}")
            for part in _PARTS
            if part in settings and part in fields
        }
        flags = {
            flag: self.flags[flag] for flag in self.flags if flag in fields and kind in _MODELS
        }
        self.used_flags.update(flags)
        try:
            recipe = kind.model_validate(settings | parts | flags)
        except ValidationError as error:
            raise InputError(_explain(error, name, flags, source)) from error
        if isinstance(recipe, Adapt) and "epochs" in self.flags:
            return recipe.model_copy(update={"epochs": min(recipe.epochs, recipe.fine_tune.epochs)})
        return recipe

    def _part(self, value: Any, name: str, source: str) -> Recipe | list[Recipe]:
        if name != "members":
            return self.build(value, source)
        if not isinstance(value, list) or len(value) < 2:
            raise InputError(f"{source} must be a list of two or more recipes.")
        return [self.build(item, f"{source} {n}") for n, item in enumerate(value, start=1)]


def _explain(error: ValidationError, kind: str, flags: dict[str, Any], source: str) -> str:
    problems = error.errors()
    first = problems[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ") + "."
    name = str(first["loc"][0])
    subject = _flag(name) if name in flags else f"{source}: {name!r}"
    if first["type"] == "extra_forbidden":
        return f"{subject} does not apply to a recipe of the kind {kind}."
    if first["type"] == "missing":
        return f"{subject} is missing. A recipe of the kind {kind} needs it."
    wanted = ", or ".join(
        problem["msg"].removeprefix("Input should be ")
        for problem in problems
        if problem["loc"][:1] == (name,)
    )
    return f"{subject} cannot be {first['input']!r}. Expected: {wanted}."


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
