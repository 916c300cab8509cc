"""The named recipes for the general sarcasm model. docs/general.md has the evidence."""

from keras_figlang.classical.linear import Linear
from keras_figlang.data.tasks.task import Task
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes import sarcasm

paper = sarcasm.paper


def default(task: Task) -> FineTune:
    # Its corpora have one parent at most, which costs more than the reply and adds little.
    return sarcasm.BASE.replace(
        train_layers=6,
        turns=1,
        max_length=96,
        context_dropout=0.8,
        epochs=1,
        batch_size=64,
        learning_rate=1e-4,
    )


def best(task: Task) -> FineTune:
    return default(task).replace(
        encoder=sarcasm.LARGE.encoder, keep_depth=0.75, learning_rate=6e-5, head_rate_factor=10.0
    )


def linear(task: Task) -> Linear:
    return Linear(turns=1)
