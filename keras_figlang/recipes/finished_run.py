"""A run that is already trained, as a teacher."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.run import Run
from keras_figlang.runs.stage import Stage

# Rough rates, for the estimate alone.
_LAYER_CHARACTERS_A_SECOND = 100_000
_TERM_CHARACTERS_A_SECOND = 300_000


class FinishedRun(Recipe, frozen=True):
    """It is read while the student trains, and never afterwards."""

    kind: Literal["run"] = "run"
    folder: str = Field(min_length=1)
    # So that a student does not resume under another teacher in the same folder.
    digest: str | None = None

    @property
    def has_seen_the_rows(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        run = Run.open(Path(self.folder)).head(None)
        if run.settings.target != task.target:
            raise InputError(f"The teacher {self.folder} predicts other labels than {task.name}.")
        if self.digest not in (None, run.digest()):
            raise InputError(f'{self.folder} has changed. Take "digest" out of the recipe file.')

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        rows = [*data.train, *data.unlabelled]
        characters = sum(len(" ".join([*row.context[-2:], row.response])[:500]) for row in rows)
        networks = networks_of(Run.open(Path(self.folder)))
        layers = sum(network.settings.encoder.layers for network in networks)
        seconds = characters * (layers / _LAYER_CHARACTERS_A_SECOND + 1 / _TERM_CHARACTERS_A_SECOND)
        return [PlannedStage(f"predict with {self.folder}", len(rows), seconds)]

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        if execution.is_chief:
            stage.finish({})

    def load(self, target: Target, stage: Stage) -> Predictor:
        return self._predictor()

    def _predictor(self) -> Predictor:
        # A student learns the probabilities that go with the training rows.
        return load_predictor(Run.open(Path(self.folder)).with_settings(operating_point=None))
