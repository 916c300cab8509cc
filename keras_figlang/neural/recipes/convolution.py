"""The recipe of a small convolutional network on word vectors, which makes a quick student."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.targets import Target
from keras_figlang.neural.pretrained.trained_run import open_encoder
from keras_figlang.neural.recipes.base import NeuralRecipe, Share
from keras_figlang.neural.recipes.graph_members import GraphMember
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import ConvolutionSettings
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TEACHER_SHARE, PlannedStage, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage

_FIXED_SECONDS = 15
_ROWS_A_SECOND = 2500


class Convolution(NeuralRecipe, frozen=True):
    """A small convolutional network on word vectors. docs/recipes.md has every field.

    Args:
        encoder: Gives the word vectors, which then stay as they are. Without one, they are learnt.
        words: The size of the vocabulary.
        width: Of a word vector.
        filters: For each kernel size.

    Example:
        >>> from keras_figlang import Distil, FineTune
        >>> recipe = Distil(teacher=FineTune(), student=Convolution(filters=256))
    """

    kind: Literal["convolution"] = "convolution"
    encoder: str | None = Field(default=None, min_length=1)
    words: int = Field(default=40_000, ge=10)
    width: PositiveInt = 192
    filters: PositiveInt = 128
    dropout: Share = 0.3
    context_dropout: Share = 0.15
    epochs: PositiveInt = 8
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-3

    @property
    def short_name(self) -> str:
        return "fast"

    @property
    def teacher_share(self) -> float:
        return TEACHER_SHARE

    def settings(self, target: Target) -> ConvolutionSettings:
        return self._settings(ConvolutionSettings, target)

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        vectors = "learnt word vectors"
        if self.encoder:
            width = min(self.width, open_encoder(self.encoder).config.width)
            vectors = f"{width} dimensions of the word vectors of {self.encoder}"
        details = {
            "Model": f"a convolution over {vectors}",
            "Text": f"context turns: {self.turns}; at most {self.max_length} words; "
            f"cleaning: {self.cleaning}",
            "Training": self.settings(data.target).schedule,
        }
        rows = len(data.fitted_rows)
        seconds = _FIXED_SECONDS + rows * self.epochs / _ROWS_A_SECOND
        return [PlannedStage("train a convolution", rows, seconds, details)]

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        start_tensorflow()
        from keras_figlang.neural.training.fitting import train_convolution

        train_convolution(self.settings(data.target), data, stage, execution)

    def load(self, target: Target, stage: Stage) -> Predictor:
        stage.manifest()
        return Predictor.of(target, StoredConvolution(self, stage))


@dataclass(frozen=True)
class StoredConvolution(GraphMember):
    recipe: Convolution
    stage: Stage

    @property
    def rules(self) -> Sequence[Rule]:
        return self.stage.entry("text")["rules"]

    def graph(self, target: Target) -> Any:
        from keras_figlang.neural.models.word_network import WordGraph

        return WordGraph(self.recipe.settings(target), self.stage, target)
