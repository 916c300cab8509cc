"""Teacher and student."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import earlier_turns
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.k_fold import refuse_folds_inside
from keras_figlang.strategies.strategy import Strategy, fit_part, plan_part, shared_outputs


class Distil(Strategy, frozen=True):
    """The student learns the gold labels and the teacher's outputs.

    Args:
        teacher: Any recipe. Its weights are deleted once it has predicted.
        student: A neural or a linear recipe.
        unlabelled: Whether the teacher also labels the unlabelled rows and the context turns.
        general_rows: How many replies of the general sarcasm corpora join those rows.

    Example:
        >>> from keras_figlang import Convolution, FineTune
        >>> recipe = Distil(teacher=FineTune(), student=Convolution(), unlabelled=True)
    """

    kind: Literal["distil"] = "distil"
    teacher: Part
    student: Part
    unlabelled: bool = False
    general_rows: int = Field(default=0, ge=0, exclude_if=lambda rows: not rows)

    @model_validator(mode="after")
    def _student_can_learn(self) -> Self:
        if not self.student.learns_from_teacher:
            raise ValueError("Only a neural or a linear recipe can be a student")
        if self.general_rows and not self.unlabelled:
            raise ValueError('"general_rows" join the unlabelled rows, so set "unlabelled" too')
        return self

    @property
    def short_name(self) -> str:
        name = self.student.short_name
        return "small" if name == "single" and self.teacher.has_seen_the_rows else name

    @property
    def parts(self) -> Sequence[Recipe]:
        return [self.student, self.teacher]

    @property
    def reads_unlabelled(self) -> bool:
        return self.unlabelled or super().reads_unlabelled

    @property
    def chooses_on_validation(self) -> bool:
        return self.student.chooses_on_validation

    def check(self, task: Task) -> None:
        refuse_folds_inside(self.student, "student")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        pool = self._pool(data)
        stand_ins = np.zeros((len(data.train) + len(pool), data.target.outputs))
        return [
            *plan_part("teacher", self.teacher, self._for_teacher(data, pool), execution),
            *plan_part("student", self.student, _taught(data, pool, stand_ins), execution),
        ]

    def fit_parts(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        teacher, pool = stage.child("teacher"), self._pool(data)
        fit_part(self.teacher, data, teacher, execution)
        outputs = shared_outputs(self.teacher, [*data.train, *pool], data, teacher, execution)
        teacher.discard_weights()
        fit_part(self.student, _taught(data, pool, outputs), stage.child("student"), execution)
        return {"unlabelled": len(pool)}

    def _pool(self, data: TrainingData) -> list[Example]:
        if not self.unlabelled:
            return []
        turns = earlier_turns([*data.train, *data.unlabelled])
        return [*data.unlabelled, *data.poolable(turns)]

    def _for_teacher(self, data: TrainingData, pool: list[Example]) -> TrainingData:
        """All the work of a teacher that is already trained is to predict."""
        return replace(data, unlabelled=pool) if self.teacher.has_seen_the_rows else data

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        return self.student.load(target, stage.child("student"))

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        return self.student.held_out(data, stage.child("student"), execution, hidden)


def _taught(data: TrainingData, pool: list[Example], outputs: np.ndarray) -> TrainingData:
    rows = [
        replace(row, teacher=tuple(values))
        for row, values in zip([*data.train, *pool], outputs.tolist(), strict=True)
    ]
    count = len(data.train)
    return replace(data, train=rows[:count], unlabelled=rows[count:] or data.unlabelled)
