"""What the recipes on counted terms have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from pydantic import PositiveInt

from keras_figlang.classical.features import TermCounts, fit_terms, save_terms
from keras_figlang.data.cleaning import RULES, Cleaning
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Target
from keras_figlang.data.terms import BLOCKS, Terms
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import CountOrAll, PlannedStage, Recipe, Strength, TrainingData
from keras_figlang.runs.stage import Stage

_CHARACTERS_A_SECOND = 150_000


class TermRecipe(Recipe, frozen=True):
    turns: CountOrAll = 0
    cleaning: Cleaning = "social"
    class_weighting: Strength = 0.0
    max_terms: PositiveInt | None = None

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        rows = self._rows(data)
        characters = sum(len(row.response) + len("".join(row.context)) for row in rows)
        details = {
            "Model": self._description,
            "Text": f"context turns: {self.turns}; cleaning: {self.cleaning}",
        }
        seconds = self._cost(data.target) * characters / _CHARACTERS_A_SECOND
        return [PlannedStage(self._description, len(rows), seconds, details)]

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        if stage.finished or not execution.is_chief:
            return
        terms, counts = self._fit_terms(self._rows(data))
        save_terms(stage.folder, terms)
        self._fit(terms, counts, data, stage)
        stage.finish({"features": sum(map(len, terms.weights.values()))})

    def _fit_terms(self, rows: Sequence[Example]) -> tuple[Terms, TermCounts]:
        reading = Terms(self.turns, RULES[self.cleaning], {})
        return fit_terms(reading, rows, self._blocks, self.max_terms)

    def _rows(self, data: TrainingData) -> Sequence[Example]:
        return data.fitted_rows if self.learns_from_teacher else data.train

    def _cost(self, target: Target) -> float:
        """Roughly, as a multiple of the time that it takes to count the terms."""
        return 1.0

    @property
    def _blocks(self) -> Iterable[str]:
        return BLOCKS

    @property
    @abstractmethod
    def _description(self) -> str: ...

    @abstractmethod
    def _fit(self, terms: Terms, counts: TermCounts, data: TrainingData, stage: Stage) -> None:
        """Write the model into the stage's folder. `counts` are of the rows that it learns from."""
