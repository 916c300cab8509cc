"""A trained network with its preprocessing: stored, loaded and run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf
from pydantic import ValidationError

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.neural.batches import INFERENCE_ROWS, batches_by_length, model_inputs
from keras_figlang.neural.export import export_saved_model
from keras_figlang.neural.network import Network
from keras_figlang.neural.preprocessing import Preprocessor
from keras_figlang.neural.settings import NetworkSettings, TextSettings
from keras_figlang.neural.vocabulary import Vocabulary
from keras_figlang.neural.weights import load_weights, save_weights
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.interfaces import Exportable
from keras_figlang.runs.progress import progress_bar
from keras_figlang.runs.stage import Stage, damaged, read_json

_WEIGHTS_FILE = "weights.npz"
_VOCABULARY_FILE = "vocabulary.json"


class NeuralPredictor(Exportable):
    def __init__(self, network: Network, preprocessor: Preprocessor, target: Classes) -> None:
        self._network, self._preprocessor, self._target = network, preprocessor, target
        signature = {name: tf.TensorSpec([None, None], tf.int32) for name in network.whole.input}
        self._probabilities = tf.function(
            lambda inputs: tf.nn.softmax(network.whole(inputs, training=False)),
            input_signature=[signature],
            autograph=False,
        )

    @classmethod
    def load(cls, target: Classes, stage: Stage) -> Self:
        manifest = stage.manifest()
        try:
            settings = NetworkSettings.model_validate(manifest["network"])
            text = TextSettings.model_validate(manifest["text"])
            vocabulary = Vocabulary.model_validate(read_json(stage.folder / _VOCABULARY_FILE))
        except (LookupError, TypeError, ValidationError) as error:
            raise damaged(stage.folder) from error
        network = Network(settings)
        load_weights(stage.folder / _WEIGHTS_FILE, network.whole.weights)
        return cls(network, Preprocessor(vocabulary, text, settings.views), target)

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        rows = self._preprocessor.rows(examples)
        probabilities = np.empty((len(rows), len(self._target.names)), np.float32)
        with progress_bar("Predicting", total=len(rows), delay=5) as bar:
            for numbers in batches_by_length(rows, INFERENCE_ROWS):
                inputs = model_inputs([rows[number] for number in numbers])
                probabilities[numbers] = self._probabilities(inputs)
                bar.update(len(numbers))
        return probabilities

    def export(self, folder: Path) -> None:
        self._network.avoid_cudnn()
        export_saved_model(folder, self._network.whole, self._preprocessor, self._target)


def save_predictor(
    stage: Stage,
    network: Network,
    vocabulary: Vocabulary,
    text: TextSettings,
    training: dict[str, Any],
) -> None:
    """Finish the stage with all that `NeuralPredictor.load` needs."""
    save_weights(stage.folder / _WEIGHTS_FILE, network.whole.weights)
    write_text(stage.folder / _VOCABULARY_FILE, vocabulary.model_dump_json())
    stage.finish(
        {"training": training, "network": network.settings.model_dump(), "text": text.model_dump()}
    )
