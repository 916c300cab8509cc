"""K-fold training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from keras_figlang.data.copies import row_hashes
from keras_figlang.data.metrics import measure
from keras_figlang.data.splits import apart_from, folds
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.arrays import cached_outputs, open_arrays, write_arrays
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.strategy import Wrapper, fit_part, mean_held_out, plan_part

OUT_OF_FOLD_FILE = "out_of_fold.npz"
_ASSIGNMENT_FILE = "folds.npz"


class KFold(Wrapper, frozen=True):
    """Fits `recipe` once without each fold of the training rows, and averages the models.

    A model sees nothing of its fold, not even to choose an epoch: it has the run's validation rows
    for that. So the out-of-fold predictions are an unbiased estimate. Only an `Adapt` around the
    folds reads their texts, without the labels.

    Args:
        recipe: What each fold trains.
        folds: From 2 to 100.

    Example:
        >>> from keras_figlang import FineTune
        >>> recipe = KFold(FineTune(epochs=3), folds=5)
    """

    kind: Literal["k-fold"] = "k-fold"
    folds: int = Field(default=5, ge=2, le=100)

    @property
    def has_folds(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        if any(part.has_seen_the_rows for part in self.walk()):
            raise InputError("A finished teacher has seen every fold. Leave out --folds.")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            stage
            for name, rest, _ in self._splits(data, self._assign(data))
            for stage in plan_part(name, self.recipe, rest, execution)
        ]

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        target, scores = data.target, []
        outputs = np.zeros((len(data.train), target.outputs), np.float32)
        fold_of = np.zeros(len(data.train), int)
        if execution.is_chief:
            # Stored, so that a resumed run keeps its folds whatever a later release would deal.
            fold_of = cached_outputs(stage.folder / _ASSIGNMENT_FILE, lambda: self._assign(data))
        fold_of = execution.from_chief(fold_of.astype(np.float32)).astype(int)
        for name, rest, numbers in self._splits(data, fold_of):
            member, fold = stage.child(name), [data.train[row] for row in numbers]
            fit_part(self.recipe, rest, member, execution)
            if not execution.is_chief:
                continue
            outputs[numbers] = cached_outputs(
                member.folder / "fold.npz",
                lambda: self.recipe.outputs(fold, target, member, execution),  # noqa: B023
            )
            decided = self.recipe.load(target, member).decide(outputs[numbers])
            scores.append(measure(target, target.encode(fold), decided))
        if execution.is_chief:
            ids = np.array([str(row.id) for row in data.train])
            columns = {
                "ids": ids,
                "hashes": row_hashes(data.train),
                "folds": fold_of + 1,
                "outputs": outputs,
            }
            write_arrays(stage.folder / OUT_OF_FOLD_FILE, columns.items())
        return {"metric": target.metric, "out_of_fold_scores": scores}

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        members = [self.recipe.load(target, stage.child(name)) for name in self._names]
        return Predictor.fuse(members, [1 / self.folds] * self.folds)

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        with open_arrays(stage.folder / OUT_OF_FOLD_FILE) as arrays:
            out_of_fold, fold_of = arrays["outputs"], arrays["folds"] - 1
        members = [
            self.recipe.held_out(rest, stage.child(name), execution, hidden)
            for name, rest, _ in self._splits(replace(data, unlabelled=()), fold_of)
        ]
        fused = mean_held_out([member.last(len(data.validation)) for member in members])
        return fused._replace(outputs=np.vstack([out_of_fold, fused.outputs])).last(
            len(data.fair_rows)
        )

    @property
    def _names(self) -> list[str]:
        return [f"fold-{number + 1}" for number in range(self.folds)]

    def _assign(self, data: TrainingData) -> np.ndarray:
        return folds(data.train, self.folds, seed=data.seed, keys_of=data.copy_keys)

    def _splits(
        self, data: TrainingData, fold_of: np.ndarray
    ) -> Iterator[tuple[str, TrainingData, list[int]]]:
        """Each member's name, what it may learn from, and the numbers of its fold's rows."""
        for index, name in enumerate(self._names):
            numbers = np.flatnonzero(fold_of == index).tolist()
            fold = [data.train[row] for row in numbers]
            rest = replace(
                data,
                train=[data.train[row] for row in np.flatnonzero(fold_of != index).tolist()],
                unlabelled=apart_from(fold, data.unlabelled, data.copy_keys),
                seed=data.seed + index,
                is_fold=True,
            )
            yield name, rest, numbers


def refuse_folds_inside(recipe: Recipe, outer: str) -> None:
    """For a part whose rows carry another model's outputs: that model has seen every fold."""
    if recipe.has_folds:
        raise InputError(
            f"Folds inside a {outer} would not be held out. Put the k-fold outside it, or pass "
            "--folds 1."
        )
