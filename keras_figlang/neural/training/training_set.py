"""What each epoch trains on. It depends on the seed alone, so a resumed run sees the same."""

import hashlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_figlang.data.metrics import measure
from keras_figlang.neural.encoders.bert import Tensor
from keras_figlang.neural.recipes.base import NeuralRecipe
from keras_figlang.neural.text.batches import shuffled_batches
from keras_figlang.neural.text.preprocessing import Preprocessor, TokenRow, Tokens
from keras_figlang.neural.training.objectives import Objective, activate
from keras_figlang.runs.interfaces import TrainingData


class TrainingSet(ABC):
    """Rows, what is wanted of the model for them, and how it is judged."""

    # Nested arrays with a leading axis of rows.
    labels: Any
    validation_labels: Any
    validation_rows: list[TokenRow]
    # What the best epoch is chosen by.
    metric: str

    def __init__(self, recipe: NeuralRecipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed

    def epoch(self, number: int) -> tuple[list[TokenRow], list[np.ndarray]]:
        """The rows as this epoch sees them, and batches of their numbers."""
        random = np.random.default_rng([self.seed, number])
        rows = self._vary(random)
        return rows, shuffled_batches(rows, self.recipe.batch_size, random)

    @property
    def rows(self) -> int:
        return len(tf.nest.flatten(self.labels)[0])

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.recipe.batch_size)

    def texts(self) -> Iterator[Tokens]:
        """Every encoder input of the whole training, with repeats."""
        for number in range(self.recipe.epochs):
            for row in self.epoch(number)[0]:
                yield from row.values()
        for row in self.validation_rows:
            yield from row.values()

    def digest(self) -> str:
        """Changes with the tokens, the labels or the order of training."""
        digest = hashlib.sha256()
        tokens = (text.ids for text in self.texts())
        for array in itertools.chain(tf.nest.flatten(self.labels), self.epoch(0)[1], tokens):
            digest.update(array.tobytes())
        return digest.hexdigest()

    @abstractmethod
    def loss(self, labels: Any, logits: Tensor) -> Tensor:
        """Each row's loss."""

    @abstractmethod
    def score(self, logits: np.ndarray) -> float:
        """The metric, from the model's output for the validation rows."""

    @abstractmethod
    def _vary(self, random: np.random.Generator) -> list[TokenRow]: ...


class LabelledRows(TrainingSet):
    """Each epoch sees some of them without their context."""

    def __init__(
        self, recipe: NeuralRecipe, data: TrainingData, preprocessor: Preprocessor
    ) -> None:
        super().__init__(recipe, data.seed)
        self._rows = self._bare_rows = preprocessor.rows(data.taught)
        if recipe.context_dropout:
            self._bare_rows = preprocessor.rows([replace(row, context=()) for row in data.taught])
        self.objective = Objective(data.target, recipe.logits(data.target))
        self.metric = data.target.metric
        self.labels = self.objective.soft_targets(
            data.taught, recipe.class_weighting, recipe.teacher_share
        )
        self.validation_rows = preprocessor.rows(data.validation)
        self.validation_labels = self.objective.soft_targets(data.validation)

    def start_bias(self, model: keras.Model) -> None:
        if (bias := self.objective.starting_bias(self.labels)) is not None:
            model.get_layer("head").bias.assign(bias)

    def loss(self, labels: Any, logits: Tensor) -> Tensor:
        return self.objective.loss(labels, logits)

    def score(self, logits: np.ndarray) -> float:
        target = self.objective.target
        decided = target.decide(np.asarray(activate(target, logits)))
        return measure(target, self.validation_labels.gold[:, : target.outputs], decided)

    def _vary(self, random: np.random.Generator) -> list[TokenRow]:
        bare = random.random(len(self._rows)) < self.recipe.context_dropout
        return [(self._bare_rows if drop else self._rows)[n] for n, drop in enumerate(bare)]
