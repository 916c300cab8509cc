"""The recipes that `--recipe` names, as settings that flags may override."""

from keras_figlang.data.task import HumourTask
from keras_figlang.data.tasks import find_task
from keras_figlang.recipes import humour, sarcasm
from keras_figlang.runs.interfaces import Fields

NAMES = ("default", "paper", "linear")


def named_recipe(name: str, task: str, encoder: str | None) -> Fields:
    family = humour if isinstance(find_task(task), HumourTask) else sarcasm
    return getattr(family, name)(task, encoder)
