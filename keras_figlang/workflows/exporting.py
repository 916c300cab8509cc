"""A run as one SavedModel or one `.keras` file, where its members allow it."""

from pathlib import Path
from typing import Literal, get_args

from keras_figlang.classical.trees import TreeModel
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.recipes.loading import with_linear_in_graph
from keras_figlang.runs.predictor import Predictor

Format = Literal["saved-model", "keras"]
FORMATS = get_args(Format)
TREES_STAY_BEHIND = (
    "A model with XGBoost or LightGBM trees has no SavedModel. It predicts through this package: "
    "use figlang predict."
)
_FILE_SUFFIXES = {".keras", ".h5", ".hdf5", ".onnx", ".tflite", ".pb", ".pt", ".pth", ".bin"}
_FILE_SUFFIXES |= {".safetensors", ".gguf", ".pkl", ".joblib", ".json", ".zip", ".tar", ".gz"}


def has_trees(predictor: Predictor) -> bool:
    return TreeModel in predictor.members_by_class


def export_as(predictor: Predictor, path: Path, format: Format | None) -> None:
    """To where a user says. Without a format, the suffix decides. Nothing is overwritten."""
    if format not in (None, *FORMATS):
        raise InputError(f"format cannot be {format!r}. Choose from {', '.join(FORMATS)}.")
    suffix, place = path.suffix.casefold(), path.expanduser().resolve()
    if format == "keras" or (format is None and suffix == ".keras"):
        if path.suffix != ".keras":
            raise InputError(f"Keras loads only a file whose name ends in .keras, unlike {path}.")
        if place.exists():
            raise InputError(f"{path} exists. Give a new name.")
        _export_keras(predictor, path.expanduser().absolute())
    elif suffix in _FILE_SUFFIXES:
        raise InputError(
            f"{path} is named as a {path.suffix} file, and the export is a SavedModel, which is a "
            "folder. Give a name without that suffix."
        )
    elif place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise InputError(f"{path} is in use. Give a new or empty folder.")
    else:
        export(predictor, place)


def export(predictor: Predictor, folder: Path) -> None:
    if has_trees(predictor):
        raise InputError(TREES_STAY_BEHIND)
    start_tensorflow()
    from keras_figlang.neural.inference.export import export_saved_model

    export_saved_model(folder, with_linear_in_graph(predictor))


def _export_keras(predictor: Predictor, path: Path) -> None:
    instead = "Use figlang predict" if has_trees(predictor) else "Export it as a SavedModel"
    if set(predictor.members_by_class) != {StoredNetwork}:
        raise InputError(
            "A .keras file holds only fine-tuned encoders, and this run has a linear model, trees "
            f"or a convolution. {instead}."
        )
    networks = predictor.members_by_class[StoredNetwork]
    if any(network.settings.encoder.tf_hub for _, network in networks):
        raise InputError(f"A .keras file cannot hold a TensorFlow Hub encoder. {instead}.")
    start_tensorflow()
    from keras_figlang.neural.inference.keras_file import export_keras

    export_keras(path, networks, predictor)
