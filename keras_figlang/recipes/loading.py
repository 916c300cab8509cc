"""From a name, a file or a run's record to a checked recipe."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from keras_figlang.classical.linear import Linear, LinearModel
from keras_figlang.classical.trees import LightGBM, XGBoost
from keras_figlang.data.files.text import read_text
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.recipes.graph_members import GraphMember, LinearInGraph
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.folding import with_folds
from keras_figlang.recipes.named import NAMES, NamedRecipes
from keras_figlang.runs.interfaces import Fields, Recipe
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import Run
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.pseudo_label import PseudoLabel
from keras_figlang.strategies.threshold import Threshold

_MODELS = (FineTune, Convolution, Linear, XGBoost, LightGBM)
KINDS: dict[str, type[Recipe]] = {
    kind.model_fields["kind"].default: kind
    for kind in (*_MODELS, Adapt, Distil, KFold, Average, PseudoLabel, Threshold, FinishedRun)
}
# The fields that hold recipes.
_PARTS = ("recipe", "teacher", "student", "members")
_MAX_DEPTH = 12


def choose_recipe(
    recipe: str | Fields, task: Task, flags: dict[str, Any], teacher: Run | None = None
) -> Recipe:
    """A named recipe, one in a file, or one given whole, with `flags` in place of its settings."""
    name = recipe if isinstance(recipe, str) else "The recipe"
    settings: Any = recipe
    if isinstance(recipe, str) and recipe.casefold() not in NAMES:
        if not Path(recipe).is_file():
            raise InputError(
                f"Unknown recipe {recipe!r}. Choose from {', '.join(NAMES)}, or give a file."
            )
        settings = _read_file(Path(recipe))
    flags = dict(flags)
    settings = _spelt_out(settings, NamedRecipes(task, flags.get("encoder"), teacher), name)
    if folds := flags.pop("folds", None):
        settings = with_folds(settings, folds)
    builder = _Builder(flags)
    built = builder.build(settings, name)
    if unused := [flag for flag in flags if flag not in builder.used_flags]:
        raise InputError(f"{_flag(unused[0])} does not apply to a {built.short_name} recipe.")
    if teacher and not any(part.has_seen_the_rows for part in built.walk()):
        raise InputError("--teacher goes with --recipe fast.")
    return built


def recipe_of(run: Run) -> Recipe:
    return _Builder({}).build(run.settings.recipe, str(run.folder))


def load_predictor(run: Run) -> Predictor:
    predictor = recipe_of(run).load(run.settings.target, run.model).calibrated(run.calibration())
    predictor = replace(predictor, held_out=run.held_out)
    # Beside a quick network, scikit-learn's counting of terms would take most of the time.
    return (
        with_linear_in_graph(predictor) if GraphMember in predictor.members_by_class else predictor
    )


def with_linear_in_graph(predictor: Predictor) -> Predictor:
    members = [
        (weight, LinearInGraph(member) if isinstance(member, LinearModel) else member)
        for weight, member in predictor.members
    ]
    return replace(predictor, members=members)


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


def _spelt_out(value: Any, named: NamedRecipes, source: str, depth: int = 0) -> Any:
    """With the settings of each named recipe in place of its name."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{source}: recipes are nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, str) and value.casefold() in NAMES:
        return named.settings(value.casefold())
    if isinstance(value, list):
        return [_spelt_out(item, named, source, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {name: value[name] for name in _PARTS if name in value}
    return value | {
        name: _spelt_out(part, named, source, depth + 1) for name, part in parts.items()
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
        if kind is FinishedRun and not source.endswith(", teacher"):
            raise InputError(f"{source}: a finished run can only be a teacher.")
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
