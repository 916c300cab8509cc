"""The named recipes for the sarcasm tasks."""

from keras_figlang.classical.linear import Linear
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.data.tasks.task import Task
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.strategies.average import Average

_PAPER_LENGTHS = {"reddit": 80, "twitter": 126}

# Ours, chosen on validation data; docs/results.md has the evidence.
BASE = FineTune(
    encoder="FacebookAI/roberta-base",
    # The last layers are the most specialised for predicting masked words.
    keep_depth=0.83,
    turns=2,
    context_dropout=0.15,
    epochs=2,
    learning_rate=5e-5,
    head_rate_factor=5.0,
)
# At about four times the cost.
LARGE = BASE.replace(
    encoder="FacebookAI/roberta-large", train_layers=12, learning_rate=2e-5, head_rate_factor=10.0
)


def default(task: Task) -> FineTune:
    if task is TASKS["demo"]:
        return BASE.replace(encoder="sentence-transformers/all-MiniLM-L6-v2", epochs=5)
    return BASE


def best(task: Task) -> Average:
    return Average([LARGE.replace(epochs=default(task).epochs), linear(task)], weights="held-out")


def paper(task: Task, encoder: str | None) -> FineTune:
    """Kumar and Anand 2020, as docs/paper.md reads it."""
    encoder = encoder or "FacebookAI/roberta-large"
    return FineTune(
        arch="lstm",
        encoder=encoder,
        train_layers="all",
        cleaning="paper",
        layout="paper",
        turns="all",
        max_length=_PAPER_LENGTHS.get(task.name, 126),
        pooling="cls",
        lstm_units=256,
        head_units=256,
        epochs=3,
        # The paper gives no rates. At one low rate for all layers, an epoch can learn nothing.
        learning_rate=3e-5 if "large" in encoder.casefold() else 5e-5,
        layer_decay=0.9,
        head_rate_factor=5.0,
    )


def linear(task: Task) -> Linear:
    return Linear(turns=2)
