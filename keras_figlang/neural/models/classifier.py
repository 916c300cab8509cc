"""An architecture on a pretrained encoder, for a training loop of the user's own."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Preprocessor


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
