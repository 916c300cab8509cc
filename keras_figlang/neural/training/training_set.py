"""What each epoch trains on. It depends on the seed alone, so a resumed run sees the same."""

import hashlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.neural.models.masked_lm import MASKED_PERCENT
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.specs.settings import Tensor, TrainingSettings
from keras_figlang.neural.text.batches import shuffled_batches
from keras_figlang.neural.text.preprocessing import Preprocessor, TokenRow, Tokens
from keras_figlang.neural.training.objectives import MultiHeadObjective, Objective
from keras_figlang.runs.interfaces import TrainingData


class TrainingSet(ABC):
    """Rows, their targets, the loss and the metric."""

    # Nested arrays with a leading axis of rows.
    labels: Any
    validation_labels: Any
    validation_rows: list[TokenRow]
    # What the best epoch is chosen by.
    metric: str

    def __init__(self, settings: TrainingSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed

    def epoch(self, number: int) -> tuple[list[TokenRow], list[np.ndarray]]:
        """The rows as this epoch sees them, and batches of their numbers."""
        random = np.random.default_rng([self.seed, number])
        rows = self._vary(random)
        return rows, shuffled_batches(rows, self.settings.batch_size, random)

    @property
    def rows(self) -> int:
        return len(tf.nest.flatten(self.labels)[0])

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.settings.batch_size)

    def texts(self) -> Iterator[Tokens]:
        """Every encoder input of the whole training, with repeats."""
        for number in range(self.settings.epochs):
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

    def heads_at_chance(self, logits: np.ndarray) -> list[str]:
        """From the model's output for the validation rows. A lone head's name is empty."""
        return []

    @abstractmethod
    def _vary(self, random: np.random.Generator) -> list[TokenRow]: ...


class LabelledRows(TrainingSet):
    """Each epoch sees some of them without their context."""

    def __init__(
        self, settings: TrainingSettings, data: TrainingData, preprocessor: Preprocessor
    ) -> None:
        super().__init__(settings, data.seed)
        self._rows = self._bare_rows = preprocessor.rows(data.fitted_rows)
        if settings.context_dropout:
            self._bare_rows = preprocessor.rows(
                [replace(row, context=()) for row in data.fitted_rows]
            )
        self.objective: Any = (
            MultiHeadObjective(data.targets)
            if data.heads
            else Objective(data.target, settings.outputs)
        )
        self.metric, self._head_names = self.objective.metric, list(data.by_head)
        self.labels = self.objective.soft_targets(
            data.fitted_rows, settings.class_weighting, settings.teacher_share
        )
        self.validation_rows = preprocessor.rows(data.validation)
        self.validation_labels = self.objective.soft_targets(data.validation)

    def start_bias(self, model: keras.Model) -> None:
        """Of the layer that gives the logits, where that is the usual head."""
        bias, last = self.objective.starting_bias(self.labels), model.operations[-1]
        if bias is not None and last.name == "head":
            last.bias.assign(bias)

    def loss(self, labels: Any, logits: Tensor) -> Tensor:
        return self.objective.loss(labels, logits)

    def score(self, logits: np.ndarray) -> float:
        return self.objective.score(self.validation_labels, logits)

    def heads_at_chance(self, logits: np.ndarray) -> list[str]:
        found = self.objective.at_chance(self.validation_labels, logits)
        return list(itertools.compress(self._head_names, found))

    def _vary(self, random: np.random.Generator) -> list[TokenRow]:
        bare = random.random(len(self._rows)) < self.settings.context_dropout
        return [(self._bare_rows if drop else self._rows)[n] for n, drop in enumerate(bare)]


class MaskedRows(TrainingSet):
    """Each epoch masks other tokens. `answers` has the true ids, and role 1 where masked."""

    metric = "loss"

    def __init__(
        self,
        settings: TrainingSettings,
        corpus: Sequence[Example],
        validation: Sequence[Example],
        pretrained: Pretrained,
        seed: int,
    ) -> None:
        super().__init__(settings, seed)
        self._vocabulary = vocabulary = pretrained.vocabulary
        if vocabulary.mask_id is None:
            raise InputError(f"{pretrained.name} has no mask token, so it cannot be adapted.")
        self._mask_id = vocabulary.mask_id
        preprocessor = Preprocessor.of(pretrained, settings.text, ["conversation"])
        self._rows = preprocessor.rows(corpus)
        random = np.random.default_rng(seed)
        self.validation_rows = [self._mask(row, random) for row in preprocessor.rows(validation)]
        # The answers are among the inputs, so the labels only count the rows.
        self.labels = np.zeros(len(corpus), np.float32)
        self.validation_labels = np.zeros(len(validation), np.float32)

    def loss(self, labels: Any, logits: Tensor) -> Tensor:
        return logits[:, 0]

    def score(self, logits: np.ndarray) -> float:
        return float(logits.mean())

    def _vary(self, random: np.random.Generator) -> list[TokenRow]:
        return [self._mask(row, random) for row in self._rows]

    def _mask(self, row: TokenRow, random: np.random.Generator) -> TokenRow:
        """As in BERT: of the chosen tokens, 80% are masked, 10% replaced, and 10% left alone."""
        ids, roles = row["conversation"]
        vocabulary = self._vocabulary
        words = np.flatnonzero((ids != vocabulary.start_id) & (ids != vocabulary.end_id))
        chosen = random.permutation(words)[: max(1, round(len(words) * MASKED_PERCENT / 100))]
        draws, shown, masked = random.random(len(chosen)), ids.copy(), np.zeros_like(ids)
        others = random.integers(len(vocabulary.tokens), size=len(chosen))
        shown[chosen] = np.select([draws < 0.8, draws < 0.9], [self._mask_id, others], ids[chosen])
        masked[chosen] = 1
        return {"conversation": Tokens(shown, roles), "answers": Tokens(ids, masked)}
