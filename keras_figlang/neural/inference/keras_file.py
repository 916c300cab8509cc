"""A `.keras` file with the SavedModel's inputs and outputs. It holds no code."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.base import serializable
from keras_figlang.neural.inference.ensembles import load_ensembles
from keras_figlang.neural.inference.results import Results
from keras_figlang.neural.models.heads import activate
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.specs.architecture import View
from keras_figlang.neural.specs.records import NetworkRecord
from keras_figlang.neural.specs.settings import Tensor, TextSettings
from keras_figlang.neural.text.preprocessing import RAW_INPUTS, Preprocessor, require_same_rows
from keras_figlang.runs.atomic import PARTIAL_SUFFIX
from keras_figlang.runs.predictor import Predictor


@serializable
class Tokenize(keras.Layer):
    """`response` [rows] and `context` [rows, turns] to a network's token ids and roles.

    KerasHub's preprocessors would give other ids than training did: they know neither the
    cleaning, nor turns, nor a checkpoint's rules for accents.

    Args:
        vocabulary, text: As JSON, since Keras is slow to walk a list of 250,000 tokens.
        views: The texts that the network encodes.
    """

    def __init__(self, vocabulary: str, text: str, views: Sequence[View], **options: Any) -> None:
        super().__init__(**options)
        self.vocabulary, self.text, self.views = vocabulary, text, tuple(views)
        self.supports_jit = False
        self._preprocessor = Preprocessor(
            Vocabulary.model_validate_json(vocabulary),
            TextSettings.model_validate_json(text),
            views,
        )
        self._run = tf.function(self._preprocessor.padded, RAW_INPUTS, autograph=False)

    def get_config(self) -> dict[str, Any]:
        own = {"vocabulary": self.vocabulary, "text": self.text, "views": list(self.views)}
        return super().get_config() | own

    def compute_output_spec(self, response: Tensor, context: Tensor) -> dict[str, Tensor]:
        names = (f"{view}_{part}" for view in self.views for part in ("tokens", "roles"))
        return {name: keras.KerasTensor((None, None), "int32") for name in names}

    def call(self, response: Tensor, context: Tensor) -> dict[str, Tensor]:
        require_same_rows(response, context)
        return self._run(response, context)


@serializable
class Predictions(keras.Layer):
    """The networks' logits to calibrated probabilities and labels, or to a score.

    Args:
        results: The target, calibration and thresholds, as JSON.
        member_weights: Each network's weight in the mean.
    """

    def __init__(self, results: str, member_weights: Sequence[float], **options: Any) -> None:
        super().__init__(**options)
        self.results = Results.model_validate_json(results)
        self.member_weights, self.supports_jit = tuple(member_weights), False

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns of `probabilities`. A score has none."""
        return getattr(self.results.target, "names", ())

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "results": self.results.model_dump_json(),
            "member_weights": list(self.member_weights),
        }

    def compute_output_spec(self, logits: list[Tensor], response: Tensor) -> dict[str, Tensor]:
        error, label = (keras.KerasTensor((None,), "string") for _ in range(2))
        if not self.labels:
            return {"score": keras.KerasTensor((None,)), "error": error}
        probabilities = keras.KerasTensor((None, len(self.labels)))
        return {"probabilities": probabilities, "label": label, "error": error}

    def call(self, logits: list[Tensor], response: Tensor) -> dict[str, Tensor]:
        members = zip(self.member_weights, logits, strict=True)
        outputs = [weight * activate(self.results.target, each) for weight, each in members]
        return self.results(tf.add_n(outputs), response)


def export_keras(
    path: Path, networks: Sequence[tuple[float, NetworkRecord]], predictor: Predictor
) -> None:
    """`networks` are the predictor's members."""
    inputs = {
        spec.name: keras.Input(spec.shape[1:], dtype="string", name=spec.name)
        for spec in RAW_INPUTS
    }
    logits: list[Tensor] = []
    weights: list[float] = []
    for number, ensemble in enumerate(load_ensembles(networks, [predictor.target], training=None)):
        # A model's layers need names of their own.
        if ensemble.trunk:
            ensemble.trunk.name = f"trunk_{number}"
        for weight, network in ensemble.members:
            _require_loadable(network.top, network.settings.arch)
            network.top.name = f"top_{len(weights)}"
            weights.append(weight)
        settings = (ensemble.vocabulary.model_dump_json(), ensemble.text.model_dump_json())
        tokenize = Tokenize(*settings, ensemble.views, name=f"tokenize_{number}")
        logits += ensemble.logits(tokenize(inputs["response"], inputs["context"]))
    predictions = Predictions(Results.of(predictor).model_dump_json(), weights, name="predictions")
    model = keras.Model(inputs, predictions(logits, inputs["response"]), name="figlang")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", path.parent) as folder:
        model.save(partial := Path(folder, path.name))
        # This fails if another has taken the name meanwhile.
        path.touch(exist_ok=False)
        partial.replace(path)


def _require_loadable(model: keras.Model, arch: str) -> None:
    """Keras would save these, and then refuse to load the file."""
    for layer in model.layers:
        kind = type(layer)
        if isinstance(layer, keras.Sequential | keras.Function):
            _require_loadable(layer, arch)
        elif kind is keras.layers.Lambda or (
            kind.__module__.partition(".")[0] != "keras"
            and keras.saving.get_registered_name(kind) == kind.__name__
        ):
            raise InputError(
                f"The architecture {arch} has a {kind.__name__} layer, which a .keras file could "
                "not load. Use layers that have keras.saving.register_keras_serializable, or "
                "export a SavedModel."
            )
