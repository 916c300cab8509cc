"""The named recipes for a user's own rows."""

from keras_figlang.classical.linear import Linear
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes import sarcasm
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.threshold import Threshold

# A small file gets more epochs, up to about this many rows in all.
_ROWS_SEEN = 9000
_MOST_EPOCHS = 5


def default(task: OwnTask) -> Recipe:
    """The built-in tasks' defaults, joined: docs/own-data.md lists the settings."""
    multilingual = sarcasm.BASE.replace(encoder="FacebookAI/xlm-roberta-base", learning_rate=1e-4)
    return _fused(sarcasm.BASE if task.is_english else multilingual, task)


def best(task: OwnTask) -> Recipe:
    multilingual = sarcasm.LARGE.replace(encoder="FacebookAI/xlm-roberta-large")
    return _fused(sarcasm.LARGE if task.is_english else multilingual, task)


def paper(task: OwnTask, encoder: str | None) -> Recipe:
    recipe = sarcasm.paper(task, encoder)
    return _with_threshold(recipe if task.has_context else recipe.replace(turns=0), task)


def linear(task: OwnTask) -> Recipe:
    return _with_threshold(_linear(task), task)


def _with_threshold(recipe: Recipe, task: OwnTask) -> Recipe:
    return recipe if isinstance(task.target, Score) and not task.heads else Threshold(recipe)


def _fused(neural: FineTune, task: OwnTask) -> Recipe:
    sides = zip(task.examples, task.splits or ["train"] * len(task.examples), strict=True)
    labelled = sum(row.label is not None and side == "train" for row, side in sides)
    epochs = min(max(2, round(_ROWS_SEEN / max(labelled, 1))), _MOST_EPOCHS)
    terms = _linear(task)
    neural = neural.replace(turns=terms.turns, class_weighting=terms.class_weighting, epochs=epochs)
    return _with_threshold(Average([neural, terms], weights="held-out"), task)


def _linear(task: OwnTask) -> Linear:
    return Linear(turns=2 if task.has_context else 0, class_weighting=0.5)
