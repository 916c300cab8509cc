"""A run as one SavedModel, `.keras` file or LiteRT file, where its members allow it."""

from pathlib import Path
from typing import Literal, get_args

from keras_figlang.classical.trees import TreeModel
from keras_figlang.errors import InputError
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.records import Members, in_ensembles
from keras_figlang.recipes.loading import with_linear_in_graph
from keras_figlang.runs.atomic import atomic_file
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.workflows.outputs import require_free
from keras_figlang.workflows.quantizing import stored_statistics

Format = Literal["saved-model", "keras", "litert"]
FORMATS = get_args(Format)
TREES_STAY_BEHIND = (
    "A model with XGBoost or LightGBM trees has no SavedModel. It predicts through this package: "
    "use figlang predict."
)
_FILE_FORMATS: dict[str, Format] = {".keras": "keras", ".tflite": "litert"}
_FILE_SUFFIXES = {".keras", ".h5", ".hdf5", ".onnx", ".tflite", ".pb", ".pt", ".pth", ".bin"}
_FILE_SUFFIXES |= {".safetensors", ".gguf", ".pkl", ".joblib", ".json", ".zip", ".tar", ".gz"}


def has_trees(heads: Heads) -> bool:
    return any(TreeModel in each.members_by_class for each in heads.predictors.values())


def export_as(
    run: Run, heads: Heads, path: Path, format: Format | None, versioned: bool = False
) -> Path:
    """To where a user says. Without a format, the suffix decides. Nothing is overwritten."""
    if format not in (None, *FORMATS):
        raise InputError(f"format cannot be {format!r}. Choose from {', '.join(FORMATS)}.")
    suffix, place = path.suffix.casefold(), path.expanduser().resolve()
    format = format or _FILE_FORMATS.get(suffix)
    if format in _FILE_FORMATS.values():
        if versioned:
            raise InputError("--versioned is for a SavedModel.")
        if format == "keras" and path.suffix != ".keras":
            raise InputError(f"Keras loads only a file whose name ends in .keras, unlike {path}.")
        if format == "litert" and suffix != ".tflite":
            raise InputError(f"A LiteRT file's name ends in .tflite, unlike {path}.")
        if place.exists():
            raise InputError(f"{path} exists. Give a new name.")
        if format == "keras":
            _export_keras(heads, path.expanduser().absolute())
        else:
            _export_litert(run, heads, place)
    elif suffix in _FILE_SUFFIXES:
        raise InputError(
            f"{path} is named as a {path.suffix} file, and the export is a SavedModel, which is a "
            "folder. Give a name without that suffix."
        )
    elif versioned:
        path /= _next_version(place)
        export(heads, place / path.name)
    else:
        require_free(path.expanduser())
        export(heads, place)
    return path


def _next_version(base: Path) -> str:
    """TensorFlow Serving takes the folder with the highest number."""
    if base.is_file() or (base / "saved_model.pb").exists() or (base / RECORD_FILE).exists():
        raise InputError(f"{base} is in use. Give a new folder, or one of numbered versions.")
    numbers = (int(each.name) for each in base.glob("*") if each.name.isdecimal())
    return str(max(numbers, default=0) + 1)


def export(heads: Heads, folder: Path) -> None:
    if has_trees(heads):
        raise InputError(TREES_STAY_BEHIND)
    start_tensorflow()
    from keras_figlang.neural.inference.export import export_saved_model

    export_saved_model(
        folder, Heads({name: with_linear_in_graph(each) for name, each in heads.predictors.items()})
    )


def _networks_alone(heads: Heads, kind: str) -> tuple[Predictor, Members]:
    instead = "Use figlang predict" if has_trees(heads) else "Export it as a SavedModel"
    predictor, *_ = heads.predictors.values()
    if set(predictor.members_by_class) != {StoredNetwork}:
        raise InputError(
            f"A {kind} file holds only fine-tuned encoders, and this run has a linear model, "
            f"trees, a convolution or several heads. {instead}."
        )
    networks = predictor.members_by_class[StoredNetwork]
    if any(network.settings.encoder.tf_hub for _, network in networks):
        raise InputError(f"A {kind} file cannot hold a TensorFlow Hub encoder. {instead}.")
    return predictor, networks


def _export_keras(heads: Heads, path: Path) -> None:
    predictor, networks = _networks_alone(heads, ".keras")
    start_tensorflow()
    from keras_figlang.neural.inference.keras_file import export_keras

    export_keras(path, networks, predictor)


def _export_litert(run: Run, heads: Heads, path: Path) -> None:
    predictor, networks = _networks_alone(heads, "LiteRT")
    if len(in_ensembles(networks)) > 1:
        raise InputError(
            "A LiteRT file reads one kind of token ids through one encoder, and this run has "
            "several. Export it as a SavedModel."
        )
    start_tensorflow()
    from keras_figlang.neural.inference.litert import NotConvertible, export_litert

    statistics = stored_statistics(run, networks) if run.precision == "int8" else None
    try:
        content = export_litert(networks, predictor, statistics)
    except NotConvertible as error:
        raise InputError(
            f"This run cannot be converted: {error}. Export it as a SavedModel."
        ) from error
    with atomic_file(path) as file:
        file.write(content)
