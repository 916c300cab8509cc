"""Logistic regression on word and character TF-IDF."""

import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from keras_figlang.classical.features import TfIdf
from keras_figlang.data.cleaning import RULES, Cleaning
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import CountOrAll, Plan, Predictor, Recipe, TrainingData
from keras_figlang.runs.stage import Stage, read_json

_CHARACTERS_A_SECOND = 200_000


class Linear(Recipe, frozen=True):
    kind: Literal["linear"] = "linear"
    turns: CountOrAll = 0
    cleaning: Cleaning = "social"
    inverse_regularisation: PositiveFloat = 1.0

    @property
    def short_name(self) -> str:
        return "linear"

    def plan(self, data: TrainingData, execution: Execution) -> Plan:
        characters = sum(len(row.response) + len("".join(row.context)) for row in data.train)
        return Plan(
            {
                "Model": "logistic regression on word and character TF-IDF",
                "Text": f"context turns: {self.turns}; cleaning: {self.cleaning}",
            },
            seconds=characters / _CHARACTERS_A_SECOND,
        )

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        if stage.finished:
            return
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        features = TfIdf.fit(data.train, turns=self.turns, rules=RULES[self.cleaning])
        model = LogisticRegression(C=self.inverse_regularisation, max_iter=1000)
        model.fit(features.transform(data.train), data.target.encode(data.train))
        kernel, bias = model.coef_, model.intercept_
        if len(model.classes_) == 2:
            kernel, bias = np.vstack([np.zeros_like(kernel), kernel]), np.append(0, bias)
        write_text(stage.folder / "features.json", json.dumps(features.to_json()))
        write_arrays(stage.folder / "weights.npz", [("kernel", kernel.T), ("bias", bias)])
        stage.finish({"features": kernel.shape[1]})

    def load(self, target: Classes, stage: Stage) -> Predictor:
        stage.manifest()
        features = TfIdf(**read_json(stage.folder / "features.json"))
        with open_arrays(stage.folder / "weights.npz") as arrays:
            return LinearPredictor(features, arrays["kernel"], arrays["bias"])


class LinearPredictor(Predictor):
    def __init__(self, features: TfIdf, kernel: np.ndarray, bias: np.ndarray) -> None:
        self._features, self._kernel, self._bias = features, kernel, bias

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        from scipy.special import softmax

        if not examples:
            return np.empty((0, len(self._bias)))
        return softmax(self._features.transform(examples) @ self._kernel + self._bias, axis=1)
