"""K-fold training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from keras_figlang.data.metrics import measure
from keras_figlang.data.splits import apart_from, folds
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.arrays import open_arrays, remembered, write_arrays
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Strategy, fit_part, plan_part

OUT_OF_FOLD_FILE = "out_of_fold.npz"


class KFold(Strategy, frozen=True):
    """Fits `recipe` once without each fold of the training rows, and averages the models.

    A model sees nothing of its fold, not even to choose an epoch: it has the run's validation rows
    for that. So the out-of-fold predictions are an unbiased estimate.
    """

    kind: Literal["k-fold"] = "k-fold"
    recipe: Part
    folds: int = Field(5, ge=2, le=100)

    @property
    def parts(self) -> Sequence[Recipe]:
        return [self.recipe]

    def check(self, task: Task) -> None:
        if any(part.has_seen_the_rows for part in self.walk()):
            raise InputError("A finished teacher has seen every fold. Leave out --folds.")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            stage
            for name, rest, _ in self._splits(data)
            for stage in plan_part(name, self.recipe, rest, execution)
        ]

    def _fit(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        target, scores = data.target, []
        outputs = np.zeros((len(data.train), target.outputs), np.float32)
        fold_of = np.zeros(len(data.train), int)
        for number, (name, rest, numbers) in enumerate(self._splits(data), start=1):
            member, fold = stage.child(name), [data.train[row] for row in numbers]
            fit_part(self.recipe, rest, member, execution)
            if not execution.is_chief:
                continue
            fold_of[numbers] = number
            outputs[numbers] = remembered(
                member.folder / "fold.npz",
                lambda: self.recipe.outputs(fold, target, member, execution),  # noqa: B023
            )
            decided = self.recipe.load(target, member).decide(outputs[numbers])
            scores.append(measure(target, target.encode(fold), decided))
        if execution.is_chief:
            ids = np.array([str(row.id) for row in data.train])
            columns = {"ids": ids, "folds": fold_of, "outputs": outputs}
            write_arrays(stage.folder / OUT_OF_FOLD_FILE, columns.items())
        return {"metric": target.metric, "out_of_fold_scores": scores}

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        members = [self.recipe.load(target, stage.child(name)) for name in self._names]
        return Predictor.fuse(members, [1 / self.folds] * self.folds)

    def held_out(self, data: TrainingData, stage: Stage, execution: Execution) -> np.ndarray:
        with open_arrays(stage.folder / OUT_OF_FOLD_FILE) as arrays:
            out_of_fold = arrays["outputs"]
        return np.vstack([out_of_fold, super().held_out(data, stage, execution)])

    @property
    def _names(self) -> list[str]:
        return [f"fold-{number + 1}" for number in range(self.folds)]

    def _splits(self, data: TrainingData) -> Iterator[tuple[str, TrainingData, list[int]]]:
        """Each member's name, what it may learn from, and the numbers of its fold's rows."""
        fold_of = folds(data.train, self.folds, seed=data.seed)
        for index, name in enumerate(self._names):
            numbers = np.flatnonzero(fold_of == index).tolist()
            rest = replace(
                data,
                train=[data.train[row] for row in np.flatnonzero(fold_of != index).tolist()],
                unlabelled=apart_from([data.train[row] for row in numbers], data.unlabelled),
                seed=data.seed + index,
            )
            yield name, rest, numbers


def refuse_folds_inside(recipe: Recipe, outer: str) -> None:
    """For a part whose rows carry another model's outputs: that model has seen every fold."""
    if any(isinstance(part, KFold) for part in recipe.walk()):
        raise InputError(
            f"Folds inside a {outer} would not be held out. Put the k-fold outside it, or pass "
            "--folds 1."
        )
