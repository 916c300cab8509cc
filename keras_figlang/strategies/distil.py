"""Teacher and student."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import model_validator

from keras_figlang.data.targets import Target
from keras_figlang.data.task import Task
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.k_fold import refuse_folds_inside
from keras_figlang.strategies.strategy import Strategy, fit_part, plan_part, shared_outputs


class Distil(Strategy, frozen=True):
    """The student learns the gold labels and, by squared error, the teacher's outputs."""

    kind: Literal["distil"] = "distil"
    teacher: Part
    student: Part

    @model_validator(mode="after")
    def _student_can_learn(self) -> Self:
        if not self.student.learns_from_teacher:
            raise ValueError("Only a neural recipe can be a student")
        return self

    @property
    def parts(self) -> Sequence[Recipe]:
        return [self.student, self.teacher]

    def check(self, task: Task) -> None:
        refuse_folds_inside(self.student, "student")
        super().check(task)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        return [
            *plan_part("teacher", self.teacher, data, execution),
            *plan_part("student", self.student, data, execution),
        ]

    def _fit(self, data: TrainingData, stage: Stage, execution: Execution) -> dict[str, Any]:
        teacher = stage.child("teacher")
        fit_part(self.teacher, data, teacher, execution)
        outputs = shared_outputs(self.teacher, data.train, data, teacher, execution)
        teacher.discard_weights()
        taught = [
            replace(row, teacher=tuple(values))
            for row, values in zip(data.train, outputs.tolist(), strict=True)
        ]
        fit_part(self.student, replace(data, train=taught), stage.child("student"), execution)
        return {}

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        return self.student.load(target, stage.child("student"))
