"""The recipes that `--recipe` names, as settings that flags may override."""

from dataclasses import dataclass
from typing import Any

from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import HumourTask, Task
from keras_figlang.errors import InputError
from keras_figlang.recipes import humour, own_data, sarcasm
from keras_figlang.recipes.fast import fast
from keras_figlang.runs.interfaces import Fields
from keras_figlang.runs.run import Run

NAMES = ("default", "best", "paper", "linear", "fast")


@dataclass(frozen=True)
class NamedRecipes:
    task: Task
    encoder: str | None = None
    teacher: Run | None = None

    def settings(self, name: str) -> Fields:
        if name != "fast":
            families: dict[type, Any] = {HumourTask: humour, OwnTask: own_data}
            return getattr(families.get(type(self.task), sarcasm), name)(self.task, self.encoder)
        if self.teacher is None:
            raise InputError("--recipe fast distils a finished run. Name it with --teacher RUN.")
        return fast(self.task, self.teacher)
