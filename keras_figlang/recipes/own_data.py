"""The named recipes for a user's own rows."""

from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.recipes import sarcasm
from keras_figlang.runs.interfaces import Fields

# A small file gets more epochs, up to about this many rows in all.
_ROWS_SEEN = 9000
_MOST_EPOCHS = 5


def default(task: OwnTask, encoder: str | None) -> Fields:
    """The built-in tasks' defaults, joined: docs/own-data.md lists the settings."""
    multilingual = {"encoder": "FacebookAI/xlm-roberta-base", "learning_rate": 1e-4}
    return _fused(sarcasm.default(task, encoder) | ({} if task.is_english else multilingual), task)


def best(task: OwnTask, encoder: str | None) -> Fields:
    multilingual = {"encoder": "FacebookAI/xlm-roberta-large"}
    return _fused(sarcasm.large(task, encoder) | ({} if task.is_english else multilingual), task)


def paper(task: OwnTask, encoder: str | None) -> Fields:
    turns = {} if task.has_context else {"turns": 0}
    return with_threshold(sarcasm.paper(task, encoder) | turns, task)


def linear(task: OwnTask, encoder: str | None) -> Fields:
    return with_threshold(_linear(task), task)


def with_threshold(recipe: Fields, task: OwnTask) -> Fields:
    return recipe if isinstance(task.target, Score) else {"kind": "threshold", "recipe": recipe}


def _fused(neural: Fields, task: OwnTask) -> Fields:
    labelled = sum(row.label is not None for row in task.examples)
    epochs = min(max(2, round(_ROWS_SEEN / max(labelled, 1))), _MOST_EPOCHS)
    members = [neural | _reading(task) | {"epochs": epochs}, _linear(task)]
    return with_threshold({"kind": "average", "weights": "held-out", "members": members}, task)


def _linear(task: OwnTask) -> Fields:
    return {"kind": "linear"} | _reading(task)


def _reading(task: OwnTask) -> Fields:
    return {"turns": 2 if task.has_context else 0, "class_weighting": 0.5}
