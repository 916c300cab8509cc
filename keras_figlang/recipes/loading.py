"""From a name, a file or a run's record to a checked recipe."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from keras_figlang.classical.linear import Linear
from keras_figlang.data.text_files import read_text
from keras_figlang.errors import InputError
from keras_figlang.neural.recipe import FineTune
from keras_figlang.recipes.named import NAMED
from keras_figlang.runs.interfaces import Predictor, Recipe
from keras_figlang.runs.run import Run

_KINDS: dict[str, type[Recipe]] = {"fine-tune": FineTune, "linear": Linear}


def choose_recipe(name: str, task: str, flags: dict[str, Any]) -> Recipe:
    """The named recipe or the one in the file `name`, with `flags` in place of its settings."""
    if name.casefold() in NAMED:
        settings = NAMED[name.casefold()](task, flags.get("encoder"))
    elif Path(name).is_file():
        settings = _read_file(Path(name))
    else:
        raise InputError(
            f"Unknown recipe {name!r}. Choose from {', '.join(NAMED)}, or give a file."
        )
    return _recipe(settings, flags, source=name)


def recipe_of(run: Run) -> Recipe:
    return _recipe(run.settings.recipe, {}, source=str(run.folder))


def load_predictor(run: Run) -> Predictor:
    return recipe_of(run).load(run.settings.target, run.model)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold one JSON object of settings.")
    return settings


def _recipe(settings: dict[str, Any], flags: dict[str, Any], *, source: str) -> Recipe:
    kind = str(settings.get("kind", "fine-tune"))
    if kind not in _KINDS:
        raise InputError(f"{source}: unknown kind {kind!r}. Choose from {', '.join(_KINDS)}.")
    try:
        return _KINDS[kind].model_validate(settings | flags)
    except ValidationError as error:
        problems = error.errors()
        if not problems[0]["loc"]:
            raise InputError(problems[0]["msg"].removeprefix("Value error, ") + ".") from error
        field = str(problems[0]["loc"][0])
        subject = f"--{field.replace('_', '-')}" if field in flags else f"{source}: {field!r}"
        if problems[0]["type"] == "extra_forbidden":
            raise InputError(f"{subject} does not apply to a {kind} recipe.") from error
        wanted = ", or ".join(
            problem["msg"].removeprefix("Input should be ")
            for problem in problems
            if problem["loc"][:1] == (field,)
        )
        raise InputError(
            f"{subject} cannot be {problems[0]['input']!r}. Expected: {wanted}."
        ) from error
