"""What the recipes that train a network have in common."""

from typing import Annotated, Any, TypeVar

from pydantic import Field, PositiveFloat, PositiveInt

from keras_figlang.data.cleaning import RULES, Cleaning
from keras_figlang.data.targets import Target
from keras_figlang.neural.specs.settings import Layout, TextSettings, TrainingSettings
from keras_figlang.runs.interfaces import CountOrAll, Recipe, Strength

Share = Annotated[float, Field(ge=0, lt=1)]
Settings = TypeVar("Settings", bound=TrainingSettings)


class NeuralRecipe(Recipe, frozen=True):
    """The fields are listed in docs/recipes.md."""

    cleaning: Cleaning = "social"
    layout: Layout = "turns"
    turns: CountOrAll = 2
    max_length: int = Field(default=128, ge=8)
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

    def logits(self, *targets: Target) -> int:
        return sum(target.outputs for target in targets)

    def _settings(self, kind: type[Settings], *targets: Target, **more: Any) -> Settings:
        """For the engine, which knows no recipe. Fields go over by name."""
        fields = self.model_dump()
        return kind(
            text=self.text,
            outputs=self.logits(*targets),
            teacher_share=self.teacher_share,
            hyperparameters={name: value for name, value in fields.items() if value is not None},
            **fields | more,
        )


def trains_a_network(recipe: Recipe) -> bool:
    return any(isinstance(part, NeuralRecipe) for part in recipe.walk())
