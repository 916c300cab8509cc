"""An architecture on a pretrained encoder, for a training loop of the user's own."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.neural.batches import model_inputs
from keras_figlang.neural.network import Network
from keras_figlang.neural.preprocessing import Preprocessor
from keras_figlang.neural.pretrained import Pretrained
from keras_figlang.neural.recipe import FineTune


class Classifier:
    def __init__(self, recipe: FineTune, target: Classes) -> None:
        pretrained = Pretrained(recipe.encoder)
        settings = recipe.network(pretrained.config, target)
        network = Network(settings, saved_model=pretrained.saved_model)
        network.load_pretrained(pretrained)
        self.model: keras.Model = network.whole
        self._preprocessor = Preprocessor(pretrained.vocabulary, recipe.text, settings.views)

    def inputs(self, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        return model_inputs(self._preprocessor.rows(examples))
