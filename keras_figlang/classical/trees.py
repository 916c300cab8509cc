"""Boosted trees on words: XGBoost and LightGBM, stored in their own text formats."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from keras_figlang.classical.features import TermCounter, TermCounts, load_terms
from keras_figlang.classical.recipe import TermRecipe
from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, Target
from keras_figlang.data.terms import BLOCKS, Terms
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.forks import keep_openmp_from_hanging
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.predictor import Predictor, SeparateMember
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage

# Boosting stops after this many rounds without a gain on the validation rows.
_PATIENCE = 30
Features = Literal["counts", "tf-idf"]


class Rows(NamedTuple):
    matrix: Any
    labels: np.ndarray
    weights: np.ndarray


class Trees(TermRecipe, frozen=True):
    """Classes and a score take one booster. A label set takes one for each label."""

    features: Features
    rounds: PositiveInt = 500
    depth: PositiveInt = 6
    shrinkage: PositiveFloat = 0.05

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        keep_openmp_from_hanging()
        with open_arrays(stage.folder / WEIGHTS_FILE) as arrays:
            boosters = [self._parse(arrays[name].tobytes()) for name in arrays]
        return Predictor.of(
            target, TreeModel(self, TermCounter(load_terms(stage.folder)), boosters)
        )

    def matrix(self, counts: TermCounts) -> Any:
        return counts.raw() if self.features == "counts" else counts.tf_idf()

    @abstractmethod
    def run(self, booster: Any, matrix: Any) -> np.ndarray: ...

    def _cost(self, target: Target) -> float:
        return 1 + target.outputs * self.rounds / 500

    @property
    def _blocks(self) -> Iterable[str]:
        return [name for name, block in BLOCKS.items() if block.unit == "word"]

    def _fit(self, terms: Terms, counts: TermCounts, data: TrainingData, stage: Stage) -> None:
        keep_openmp_from_hanging()
        problems = (
            self._problems(counts, data.train, data),
            self._problems(TermCounter(terms).count(data.validation), data.validation, data),
        )
        stored = [
            self._boost(fitted, watched, data) for fitted, watched in zip(*problems, strict=True)
        ]
        # As bytes in an archive, for its checksums: both parsers may abort on a damaged model.
        arrays = ((f"booster-{n}", np.frombuffer(text, np.uint8)) for n, text in enumerate(stored))
        write_arrays(stage.folder / WEIGHTS_FILE, arrays)

    def _problems(
        self, counts: TermCounts, rows: Sequence[Example], data: TrainingData
    ) -> list[Rows]:
        matrix, gold = self.matrix(counts), data.target.encode(rows)
        weights = data.target.loss_weights(gold, self.class_weighting)
        if isinstance(data.target, Classes):
            return [Rows(matrix, gold.argmax(axis=1), weights[:, 0])]
        return [Rows(matrix, *column) for column in zip(gold.T, weights.T, strict=True)]

    @abstractmethod
    def _boost(self, train: Rows, validation: Rows, data: TrainingData) -> bytes: ...

    @abstractmethod
    def _parse(self, stored: bytes) -> Any: ...


class XGBoost(Trees, frozen=True):
    """Boosted trees on word 1-grams and 2-grams, by XGBoost.

    Args:
        rounds: The most boosting rounds. Early stopping watches the validation rows.
        depth: Of each tree.
        shrinkage: The learning rate.
        features: "counts" or "tf-idf".
        turns, cleaning, class_weighting, max_terms: As for `Linear`.

    Example:
        >>> recipe = XGBoost(depth=4)
    """

    kind: Literal["xgboost"] = "xgboost"
    features: Features = "counts"

    def run(self, booster: Any, matrix: Any) -> np.ndarray:
        return booster.inplace_predict(matrix)

    @property
    def _description(self) -> str:
        return f"XGBoost on word {self.features}"

    def _boost(self, train: Rows, validation: Rows, data: TrainingData) -> bytes:
        import xgboost  # Slow to import.

        objectives: dict[str, dict[str, Any]] = {
            "classes": {"objective": "multi:softprob", "num_class": data.target.outputs},
            "label-set": {"objective": "binary:logistic", "base_score": 0.5},
            "score": {"objective": "reg:squarederror"},
        }
        settings = {"max_depth": self.depth, "eta": self.shrinkage, "colsample_bytree": 0.5}
        fitted, watched = (
            xgboost.DMatrix(rows.matrix, rows.labels, weight=rows.weights)
            for rows in (train, validation)
        )
        booster = xgboost.train(
            objectives[data.target.kind] | settings | {"seed": data.seed},
            fitted,
            self.rounds,
            evals=[(watched, "validation")],
            early_stopping_rounds=_PATIENCE,
            verbose_eval=False,
        )
        return bytes(booster[: booster.best_iteration + 1].save_raw("json"))

    def _parse(self, stored: bytes) -> Any:
        import xgboost  # Slow to import.

        return xgboost.Booster(model_file=bytearray(stored))


class LightGBM(Trees, frozen=True):
    """Boosted trees on word 1-grams and 2-grams, by LightGBM.

    Args:
        rounds, depth, shrinkage, features: As for `XGBoost`.
        turns, cleaning, class_weighting, max_terms: As for `Linear`.

    Example:
        >>> recipe = LightGBM(rounds=200)
    """

    kind: Literal["lightgbm"] = "lightgbm"
    features: Features = "tf-idf"

    def run(self, booster: Any, matrix: Any) -> np.ndarray:
        return booster.predict(matrix)

    @property
    def _description(self) -> str:
        return f"LightGBM on word {self.features}"

    def _boost(self, train: Rows, validation: Rows, data: TrainingData) -> bytes:
        import lightgbm  # Slow to import.

        objectives: dict[str, dict[str, Any]] = {
            "classes": {"objective": "multiclass", "num_class": data.target.outputs},
            "label-set": {"objective": "binary"},
            "score": {"objective": "regression"},
        }
        settings = {"max_depth": self.depth, "eta": self.shrinkage, "feature_fraction": 0.5}
        repeatable = {"seed": data.seed % 2**31, "deterministic": True, "force_col_wise": True}
        fitted, watched = (
            lightgbm.Dataset(rows.matrix, rows.labels.copy(), weight=rows.weights.copy())
            for rows in (train, validation)
        )
        booster = lightgbm.train(
            objectives[data.target.kind] | settings | repeatable | {"verbosity": -1},
            fitted,
            self.rounds,
            valid_sets=[watched],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        )
        return booster.model_to_string().encode()

    def _parse(self, stored: bytes) -> Any:
        import lightgbm  # Slow to import.

        return lightgbm.Booster(model_str=stored.decode())


@dataclass(frozen=True, eq=False)
class TreeModel(SeparateMember):
    recipe: Trees
    counter: TermCounter
    boosters: list[Any]

    @property
    def rules(self) -> Sequence[Rule]:
        return self.counter.terms.rules

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        keep_openmp_from_hanging()
        matrix = self.recipe.matrix(self.counter.count(examples))
        return np.column_stack([self.recipe.run(booster, matrix) for booster in self.boosters])
