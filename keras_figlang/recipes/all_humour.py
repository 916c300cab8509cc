"""The named recipes for the four humour tasks on one encoder."""

from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes import humour
from keras_figlang.recipes.several_heads import for_heads
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.threshold import Threshold

_NETWORK = humour.ENCODER.replace(epochs=2, batch_size=32, class_weighting=0.5)


def default(task: Task) -> Recipe:
    return _fused(_NETWORK, task)


best = default


def paper(task: Task, encoder: str | None) -> Recipe:
    raise InputError("The paper has a system for each task. Use --task haha-humor, for example.")


def linear(task: Task) -> Recipe:
    return for_heads(task, list(map(humour.linear, task.heads.values())))


def _fused(network: FineTune, task: Task) -> Recipe:
    fused = (
        Average([network, humour.linear(head)], weights="held-out") for head in task.heads.values()
    )
    return for_heads(task, list(map(Threshold, fused)))
