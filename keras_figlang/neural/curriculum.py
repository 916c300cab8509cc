"""What each epoch trains on. It depends on the seed alone, so a resumed run sees the same."""

import hashlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from keras_figlang.neural.batches import shuffled_batches
from keras_figlang.neural.preprocessing import Preprocessor, Row, Tokens
from keras_figlang.neural.recipe import FineTune
from keras_figlang.runs.interfaces import TrainingData


class Curriculum:
    def __init__(self, recipe: FineTune, data: TrainingData, preprocessor: Preprocessor) -> None:
        self._recipe, self._seed = recipe, data.seed
        self._rows = self._bare_rows = preprocessor.rows(data.train)
        if recipe.context_dropout:
            self._bare_rows = preprocessor.rows([replace(row, context=()) for row in data.train])
        self.labels = data.target.encode(data.train)
        self.validation_rows = preprocessor.rows(data.validation)
        self.validation_labels = data.target.encode(data.validation)
        self.steps_per_epoch = math.ceil(len(data.train) / recipe.batch_size)

    def epoch(self, number: int) -> tuple[list[Row], list[np.ndarray]]:
        """The rows, some without their context, and batches of their numbers."""
        random = np.random.default_rng([self._seed, number])
        bare = random.random(len(self._rows)) < self._recipe.context_dropout
        rows = [(self._bare_rows if drop else self._rows)[n] for n, drop in enumerate(bare)]
        return rows, shuffled_batches(rows, self._recipe.batch_size, random)

    def texts(self) -> Iterator[Tokens]:
        """Every encoder input of the whole training, with repeats."""
        for number in range(self._recipe.epochs):
            for row in self.epoch(number)[0]:
                yield from row.values()
        for row in self.validation_rows:
            yield from row.values()

    def digest(self) -> str:
        """Changes with the tokens, the labels or the order of training."""
        digest = hashlib.sha256(self.labels.tobytes())
        for array in itertools.chain(self.epoch(0)[1], (text.ids for text in self.texts())):
            digest.update(array.tobytes())
        return digest.hexdigest()
