"""From stored settings to a recipe, and from a run to its predictor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from keras_figlang.classical.linear import LinearModel
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.graph_members import GraphMember, LinearInGraph
from keras_figlang.neural.recipes.shared_network import NetworkHead, sharing_networks
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.specs.records import Int8Form
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.interfaces import KINDS, Recipe
from keras_figlang.runs.predictor import Member, Predictor
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.runs.settings_model import SettingError

_MAX_DEPTH = 12


def parse_recipe(
    settings: Any, source: str, named: Mapping[str, Callable[[], Recipe]], depth: int = 0
) -> Recipe:
    """From a recipe file's object, in which a part may also be one of the `named` recipes."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{source}: recipes are nested more than {_MAX_DEPTH} deep.")
    if isinstance(settings, Recipe):
        return settings
    if isinstance(settings, str) and settings.casefold() in named:
        return named[settings.casefold()]()
    if not isinstance(settings, dict):
        raise InputError(f"{source} must be an object of settings, or one of {', '.join(named)}.")
    name = str(settings.get("kind", "fine-tune"))
    if name not in KINDS:
        raise InputError(
            f"{source}: unknown kind {name!r}. Choose from {', '.join(KINDS)}, or import the "
            "module that defines it first."
        )

    def part(field: str, value: Any) -> Recipe | list[Recipe]:
        if KINDS[name].model_fields[field].annotation is Recipe:
            return parse_recipe(value, f"{source}, {field}", named, depth + 1)
        if not isinstance(value, list) or len(value) < 2:
            raise InputError(f"{source}, {field} must be a list of two or more recipes.")
        return [
            parse_recipe(item, f"{source}, {field} {number}", named, depth + 1)
            for number, item in enumerate(value, start=1)
        ]

    parts: dict[str, Any] = {
        each: part(each, settings[each]) for each in KINDS[name].part_fields() if each in settings
    }
    try:
        return KINDS[name](**settings | parts)
    except SettingError as error:
        raise InputError(error.about(lambda setting: f"{source}: {setting!r}")) from error


def recipe_of(run: Run) -> Recipe:
    return parse_recipe(run.settings.recipe, str(run.folder), {})


def load_heads(run: Run, prevalence: Prevalence | None = None) -> Heads:
    heads = run.heads if prevalence is None else {"": run.head(None)}
    predictors = {name: load_predictor(head) for name, head in heads.items()}
    shared = sharing_networks(predictors)
    return Heads({name: each.at_prevalence(prevalence) for name, each in shared.items()})


def load_predictor(run: Run) -> Predictor:
    """Of a run that has one head, or has one picked."""
    target, point = run.head(None).settings.target, run.settings.operating_point
    predictor = recipe_of(run).load(target, run.model).calibrated(run.calibration())
    predictor = replace(predictor, held_out=run.held_out).at_operating_point(point)
    if run.precision == "int8":
        predictor = in_int8(predictor, Int8Form(run.quantization.models))
    # Beside a quick network, scikit-learn's counting of terms would take most of the time.
    return (
        with_linear_in_graph(predictor) if GraphMember in predictor.members_by_class else predictor
    )


def in_int8(predictor: Predictor, form: Int8Form) -> Predictor:
    def converted(member: Member) -> Member:
        if isinstance(member, NetworkHead):
            # Not `replace`, which would share the head's loaded network and last outputs.
            return NetworkHead(replace(member.network, int8=form), member.targets, member.number)
        return replace(member, int8=form) if isinstance(member, StoredNetwork) else member

    members = [(weight, converted(member)) for weight, member in predictor.members]
    return replace(predictor, members=members)


def with_linear_in_graph(predictor: Predictor) -> Predictor:
    members = [
        (weight, LinearInGraph(member) if isinstance(member, LinearModel) else member)
        for weight, member in predictor.members
    ]
    return replace(predictor, members=members)
