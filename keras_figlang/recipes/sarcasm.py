"""The named recipes for the sarcasm tasks."""

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.data.tasks.task import Task
from keras_figlang.runs.interfaces import Fields

_PAPER_LENGTHS = {"reddit": 80, "twitter": 126}


def default(task: Task, encoder: str | None) -> Fields:
    """Ours, chosen on validation data; docs/results.md has the evidence."""
    settings: Fields = {
        "kind": "fine-tune",
        "encoder": "FacebookAI/roberta-base",
        # The last layers are the most specialised for predicting masked words.
        "keep_depth": 0.83,
        "turns": 2,
        "context_dropout": 0.15,
        "epochs": 2,
        "learning_rate": 5e-5,
        "head_rate_factor": 5.0,
    }
    if task is TASKS["demo"]:
        settings |= {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "epochs": 5}
    return settings


def best(task: Task, encoder: str | None) -> Fields:
    """Ours, at about four times the cost; docs/results.md has the evidence."""
    members = [large(task, encoder), linear(task, encoder)]
    return {"kind": "average", "weights": "held-out", "members": members}


def large(task: Task, encoder: str | None) -> Fields:
    return default(task, encoder) | {
        "encoder": "FacebookAI/roberta-large",
        "train_layers": 12,
        "learning_rate": 2e-5,
        "head_rate_factor": 10.0,
    }


def paper(task: Task, encoder: str | None) -> Fields:
    """Kumar and Anand 2020, as docs/paper.md reads it."""
    encoder = encoder or "FacebookAI/roberta-large"
    return {
        "kind": "fine-tune",
        "arch": "lstm",
        "encoder": encoder,
        "train_layers": "all",
        "cleaning": "paper",
        "layout": "paper",
        "turns": "all",
        "max_length": _PAPER_LENGTHS.get(task.name, 126),
        "pooling": "cls",
        "lstm_units": 256,
        "head_units": 256,
        "epochs": 3,
        "learning_rate": 1e-5 if "large" in encoder.casefold() else 2e-5,
    }


def linear(task: Task, encoder: str | None) -> Fields:
    return {"kind": "linear", "turns": 2}
