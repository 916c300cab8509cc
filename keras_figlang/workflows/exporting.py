"""A run as one SavedModel, where its members allow it."""

from pathlib import Path

from keras_figlang.classical.trees import TreeModel
from keras_figlang.errors import InputError
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.recipes.loading import with_linear_in_graph
from keras_figlang.runs.predictor import Predictor

TREES_STAY_BEHIND = (
    "A model with XGBoost or LightGBM trees has no SavedModel. It predicts through this package: "
    "use figlang predict."
)


def has_trees(predictor: Predictor) -> bool:
    return TreeModel in predictor.members_by_class


def export(predictor: Predictor, folder: Path) -> None:
    if has_trees(predictor):
        raise InputError(TREES_STAY_BEHIND)
    start_tensorflow()
    from keras_figlang.neural.inference.export import export_saved_model

    export_saved_model(folder, with_linear_in_graph(predictor))
