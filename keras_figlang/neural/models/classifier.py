"""An architecture on a pretrained encoder, for a training loop of the user's own."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.trained_run import open_encoder
from keras_figlang.neural.specs.settings import FineTuneSettings
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Preprocessor


class Classifier:
    def __init__(self, settings: FineTuneSettings) -> None:
        pretrained = open_encoder(settings.encoder)
        network = Network(settings.network, folder=pretrained.folder)
        network.load_pretrained(pretrained)
        self.model: keras.Model = network.whole
        self.preprocessor = Preprocessor.of(pretrained, settings.text, settings.network.views)

    def inputs(self, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        return model_inputs(self.preprocessor.rows(examples))
