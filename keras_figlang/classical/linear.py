"""Logistic or ridge regression on word and character TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from keras_figlang.classical.features import TermCounter, TermCounts, load_terms
from keras_figlang.classical.recipe import TermRecipe
from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, Score, Target, soft_labels
from keras_figlang.data.terms import Terms
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.interfaces import TEACHER_SHARE, TrainingData
from keras_figlang.runs.predictor import Predictor, SeparateMember
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

# The logit of a class that no training row has.
_NEVER = -30.0
_NEGLIGIBLE = 0.01


class Linear(TermRecipe, frozen=True):
    """Logistic or ridge regression on word and character TF-IDF.

    Args:
        inverse_regularisation: Higher values fit the training rows more closely.
        turns: How many of the newest context turns it reads, or "all".
        cleaning: "none", "social" or "paper".
        class_weighting: From 0 to 1: how far rare labels are weighted up.
        max_terms: The most that are kept of each kind of term.

    Example:
        >>> recipe = Linear(turns=2, class_weighting=0.5)
    """

    kind: Literal["linear"] = "linear"
    inverse_regularisation: PositiveFloat = 1.0

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        terms = load_terms(stage.folder)
        with open_arrays(stage.folder / WEIGHTS_FILE) as arrays:
            return Predictor.of(
                target, LinearModel(target, terms, arrays["kernel"], arrays["bias"])
            )

    @property
    def learns_from_teacher(self) -> bool:
        return True

    @property
    def _description(self) -> str:
        return "a linear model on word and character TF-IDF"

    def out_of_fold(
        self, target: Target, rows: Sequence[Example], fold_of: np.ndarray
    ) -> np.ndarray:
        """Each row's outputs from a model of the other folds' labels. Terms are counted once."""
        matrix, gold = self._fit_terms(rows)[1].tf_idf(), target.encode(rows)
        outputs = np.empty((len(rows), target.outputs))
        for fold in (fold_of == number for number in np.unique(fold_of)):
            kernel, bias = self._regression(target, matrix[~fold], gold[~fold])
            outputs[fold] = _activate(target, matrix[fold] @ kernel + bias)
        return outputs

    def _fit(self, terms: Terms, counts: TermCounts, data: TrainingData, stage: Stage) -> None:
        gold = soft_labels(data.target, data.fitted_rows, TEACHER_SHARE)
        kernel, bias = self._regression(data.target, counts.tf_idf(), gold)
        write_arrays(stage.folder / WEIGHTS_FILE, [("kernel", kernel), ("bias", bias)])

    def _regression(
        self, target: Target, matrix: Any, gold: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A kernel [terms, outputs], and the bias."""
        from sklearn.linear_model import Ridge  # Slow to import.

        gold = gold.astype(np.float64)
        weights = target.loss_weights(gold, self.class_weighting)
        if isinstance(target, Score):
            ridge = Ridge(1 / self.inverse_regularisation).fit(matrix, gold[:, 0])
            fitted = np.append(ridge.coef_, ridge.intercept_)[:, None]
        elif isinstance(target, Classes):
            fitted = self._softmax(matrix, gold, weights[:, 0])
        else:
            pairs = (
                self._softmax(matrix, np.column_stack([1 - column, column]), weight)
                for column, weight in zip(gold.T, weights.T, strict=True)
            )
            fitted = np.hstack([np.diff(pair) for pair in pairs])
        return fitted[:-1], fitted[-1]

    def _softmax(self, matrix: Any, gold: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A kernel, with the bias as one more row."""
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        # A row counts once for each class that it has a share in, weighted by that share.
        rows, classes = np.nonzero(gold > _NEGLIGIBLE)
        present = np.unique(classes)
        fitted = np.zeros((matrix.shape[1] + 1, gold.shape[1]))
        fitted[-1] = np.where(np.isin(range(gold.shape[1]), present), 0, _NEVER)
        if len(present) > 1:
            model = LogisticRegression(C=self.inverse_regularisation, max_iter=1000)
            model.fit(matrix[rows], classes, sample_weight=weights[rows] * gold[rows, classes])
            # Of two classes, scikit-learn fits the second alone.
            fitted[:, present[-len(model.coef_) :]] = np.vstack([model.coef_.T, model.intercept_])
        return fitted


@dataclass(frozen=True, eq=False)
class LinearModel(SeparateMember):
    target: Target
    terms: Terms
    kernel: np.ndarray
    bias: np.ndarray

    @property
    def rules(self) -> Sequence[Rule]:
        return self.terms.rules

    @cached_property
    def _counter(self) -> TermCounter:
        return TermCounter(self.terms)

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        logits = self._counter.count(examples).tf_idf() @ self.kernel + self.bias
        return _activate(self.target, logits)


def _activate(target: Target, logits: np.ndarray) -> np.ndarray:
    from scipy.special import expit, softmax  # Slow to import.

    if isinstance(target, Score):
        return logits
    return softmax(logits, axis=1) if isinstance(target, Classes) else expit(logits)
