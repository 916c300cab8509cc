"""The recipes that `--recipe` names."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

from keras_figlang.data.tasks.general import GeneralTask
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import AllHumourTasks, HumourTask, Task
from keras_figlang.recipes import all_humour, general, humour, own_data, sarcasm, students
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import Run

NAMES = ("default", "best", "paper", "linear", "fast", "small")
_MODULES: dict[type, ModuleType] = {
    GeneralTask: general,
    HumourTask: humour,
    AllHumourTasks: all_humour,
    OwnTask: own_data,
}


def named_recipes(
    task: Task, encoder: str | None, teacher: Run | None
) -> dict[str, Callable[[], Recipe]]:
    """`encoder` is the one that a flag asks for, which the paper's learning rate depends on."""
    module = _MODULES.get(type(task), sarcasm)
    return {
        "default": partial(module.default, task),
        "best": partial(module.best, task),
        "paper": partial(module.paper, task, encoder),
        "linear": partial(module.linear, task),
        "fast": partial(students.fast, task, teacher),
        "small": partial(students.small, task, teacher),
    }
