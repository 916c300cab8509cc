"""The named recipes for the humour tasks."""

from keras_figlang.classical.linear import Linear
from keras_figlang.classical.trees import LightGBM, XGBoost
from keras_figlang.data.tasks.task import Task
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.pseudo_label import PseudoLabel
from keras_figlang.strategies.threshold import Threshold

ENCODER = FineTune(
    turns=0,
    cleaning="none",
    encoder="FacebookAI/xlm-roberta-base",
    keep_depth=0.83,
    train_layers=4,
    learning_rate=1e-4,
    head_rate_factor=5.0,
)
_LARGE = ENCODER.replace(
    encoder="FacebookAI/xlm-roberta-large",
    learning_rate=4e-5,
    head_rate_factor=20.0,
)
_BETO = FineTune(
    turns=0,
    cleaning="none",
    encoder="dccuchile/bert-base-spanish-wwm-uncased",
    train_layers="all",
    pooling="cls",
    epochs=15,
    learning_rate=5e-5,
)
# For testing the paper's steps on a laptop, where five folds of all layers take hours a step.
STAND_IN = ENCODER.replace(pooling="cls", epochs=6)
_NEURAL = {
    "haha-humor": ENCODER.replace(epochs=2, batch_size=32),
    "haha-rating": ENCODER.replace(epochs=2, batch_size=32),
    "haha-mechanism": ENCODER.replace(
        train_layers=2, epochs=3, batch_size=32, learning_rate=2e-4, class_weighting=0.5
    ),
    "haha-target": ENCODER.replace(train_layers=6, epochs=4, class_weighting=0.5),
}
_LINEAR = {
    "haha-humor": Linear(cleaning="none", inverse_regularisation=3.0),
    "haha-rating": Linear(cleaning="none", inverse_regularisation=0.1),
    "haha-mechanism": Linear(cleaning="none", class_weighting=1.0),
    "haha-target": Linear(cleaning="none", class_weighting=1.0, inverse_regularisation=0.3),
}


def default(task: Task) -> Recipe:
    """Ours, for a laptop; docs/results.md has its scores."""
    fused = Average([_NEURAL[task.name], linear(task)], weights="held-out")
    if task.name == "haha-mechanism":
        # With twelve classes, the validation rows alone are too few to choose anything on.
        fused = fused.map_parts(lambda member: KFold(member, folds=5))
    return fused if task.name == "haha-rating" else Threshold(fused)


def best(task: Task) -> Recipe:
    """For the rating, no costlier recipe has been shown to do better than the default."""
    # Folds share the frozen layers, and give every row to choose weights and thresholds on.
    members: dict[str, list[Recipe]] = {
        "haha-humor": [
            _LARGE.replace(train_layers=12, layer_decay=0.9, epochs=2, batch_size=32),
            linear(task),
        ],
        "haha-mechanism": [
            Adapt(KFold(PseudoLabel(_NEURAL["haha-mechanism"])), epochs=1, learning_rate=1e-4),
            KFold(linear(task)),
        ],
        "haha-target": [
            KFold(
                _LARGE.replace(train_layers=5, learning_rate=5e-5, epochs=3, class_weighting=0.5)
            ),
            KFold(linear(task)),
        ],
    }
    if task.name not in members:
        return default(task)
    return Threshold(Average(members[task.name], weights="held-out"))


def paper(task: Task, encoder: str | None) -> Recipe:
    """Wang et al. 2021, as docs/paper.md reads it."""
    return KFold(paper_system(task), folds=5)


def paper_system(task: Task, encoder: FineTune = _BETO) -> Recipe:
    """What each fold trains."""
    bert, adapted, *trees = paper_parts(task, encoder).values()
    systems = {
        "haha-humor": Distil(teacher=adapted, student=adapted),
        "haha-rating": Average([adapted, *trees]),
        "haha-mechanism": PseudoLabel(adapted),
        "haha-target": PseudoLabel(bert),
    }
    return systems[task.name]


def paper_parts(task: Task, bert: FineTune = _BETO) -> dict[str, Recipe]:
    return {
        "bert": bert,
        # The other tasks' rows are all humorous.
        "adapted": Adapt(recipe=bert, corpus="positive" if task.name == "haha-humor" else "all"),
        "xgboost": XGBoost(cleaning="none"),
        "lightgbm": LightGBM(cleaning="none"),
    }


def linear(task: Task) -> Linear:
    return _LINEAR[task.name]
