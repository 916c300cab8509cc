"""What the recipes that train a network have in common."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from keras_figlang.data.cleaning import RULES, Cleaning
from keras_figlang.data.targets import Target
from keras_figlang.neural.specs.settings import Layout, TextSettings
from keras_figlang.runs.interfaces import CountOrAll, Recipe, Strength

Share = Annotated[float, Field(ge=0, lt=1)]


class NeuralRecipe(Recipe, frozen=True):
    """All that the training loop reads. The fields are listed in docs/recipes.md."""

    cleaning: Cleaning = "social"
    layout: Layout = "turns"
    turns: CountOrAll = 2
    max_length: int = Field(128, ge=8)
    context_dropout: Share = 0.0
    class_weighting: Strength = 0.0
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 2e-5
    head_rate_factor: PositiveFloat = 1.0
    warmup: Share = 0.1

    @property
    def learns_from_teacher(self) -> bool:
        return True

    @property
    def teacher_share(self) -> float:
        """How far a gold label is moved towards the teacher's output."""
        return 0.0

    @property
    def text(self) -> TextSettings:
        return TextSettings(
            rules=RULES[self.cleaning],
            layout=self.layout,
            turns=self.turns,
            max_length=self.max_length,
        )

    @property
    def schedule(self) -> str:
        return (
            f"epochs: {self.epochs}; batch size: {self.batch_size}; "
            f"learning rate: {self.learning_rate:g}"
        )

    def logits(self, target: Target) -> int:
        return target.outputs
