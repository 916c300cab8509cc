"""The named recipes for the humour tasks."""

from keras_figlang.data.tasks.task import Task
from keras_figlang.runs.interfaces import Fields

_TWEETS: Fields = {"turns": 0, "cleaning": "none"}
_NEURAL: dict[str, Fields] = {
    "haha-humor": {"epochs": 2, "batch_size": 32},
    "haha-rating": {"epochs": 2, "batch_size": 32},
    "haha-mechanism": {
        "train_layers": 2,
        "epochs": 3,
        "batch_size": 32,
        "learning_rate": 2e-4,
        "class_weighting": 0.5,
    },
    "haha-target": {"train_layers": 6, "epochs": 4, "class_weighting": 0.5},
}
_LINEAR: dict[str, Fields] = {
    "haha-humor": {"inverse_regularisation": 3.0},
    "haha-rating": {"inverse_regularisation": 0.1},
    "haha-mechanism": {"class_weighting": 1.0},
    "haha-target": {"class_weighting": 1.0, "inverse_regularisation": 0.3},
}


def default(task: Task, encoder: str | None) -> Fields:
    """Ours, for a laptop; docs/results.md has its scores."""
    neural: Fields = _TWEETS | {
        "kind": "fine-tune",
        "encoder": "FacebookAI/xlm-roberta-base",
        "keep_depth": 0.83,
        "train_layers": 4,
        "learning_rate": 1e-4,
        "head_rate_factor": 5.0,
    }
    members = [neural | _NEURAL[task.name], linear(task, encoder)]
    if task.name == "haha-mechanism":
        # With twelve classes, the validation rows alone are too few to choose anything on.
        members = list(map(five_folds, members))
    fused = {"kind": "average", "weights": "held-out", "members": members}
    return fused if task.name == "haha-rating" else {"kind": "threshold", "recipe": fused}


# No costlier recipe has been shown to do better.
best = default


def paper(task: Task, encoder: str | None) -> Fields:
    """Wang et al. 2021, as docs/paper.md reads it."""
    bert, adapted, *trees = paper_parts(task).values()
    systems: dict[str, Fields] = {
        "haha-humor": {"kind": "distil", "teacher": adapted, "student": adapted},
        "haha-rating": {"kind": "average", "members": [adapted, *trees]},
        "haha-mechanism": {"kind": "pseudo-label", "recipe": adapted},
        "haha-target": {"kind": "pseudo-label", "recipe": bert},
    }
    return five_folds(systems[task.name])


def paper_parts(task: Task) -> dict[str, Fields]:
    bert = _TWEETS | {
        "kind": "fine-tune",
        "encoder": "dccuchile/bert-base-spanish-wwm-uncased",
        "train_layers": "all",
        "pooling": "cls",
        "epochs": 15,
        "learning_rate": 5e-5,
    }
    # The other tasks' rows are all humorous.
    corpus = "positive" if task.name == "haha-humor" else "all"
    adapted = {"kind": "adapt", "recipe": bert, "corpus": corpus}
    trees = {kind: _TWEETS | {"kind": kind} for kind in ("xgboost", "lightgbm")}
    return {"bert": bert, "adapted": adapted, **trees}


def five_folds(recipe: Fields) -> Fields:
    return {"kind": "k-fold", "folds": 5, "recipe": recipe}


def linear(task: Task, encoder: str | None) -> Fields:
    return _TWEETS | {"kind": "linear"} | _LINEAR[task.name]
