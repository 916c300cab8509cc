"""The recipe that fine-tunes a pretrained encoder."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from keras_figlang.data.targets import LabelSet, Target, has_two_classes
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.base import NeuralRecipe, Share
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.settings import (
    VIEWS,
    Architecture,
    EncoderConfig,
    FineTuneSettings,
    NetworkSettings,
    Pooling,
)
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import CountOrAll, PlannedStage, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage

AUTO_TRAIN_LAYERS = 4


class FineTune(NeuralRecipe, frozen=True):
    """The fields are listed in docs/recipes.md."""

    kind: Literal["fine-tune"] = "fine-tune"
    arch: Architecture = "single"
    encoder: str = Field("FacebookAI/roberta-base", min_length=1)
    keep_depth: float = Field(1.0, gt=0, le=1)
    train_layers: CountOrAll | Literal["auto"] = "auto"
    pooling: Pooling = "response"
    lstm_units: PositiveInt = 128
    head_units: int = Field(0, ge=0)
    head_dropout: Share = 0.1
    none_label: bool = True

    @model_validator(mode="after")
    def _second_input_has_something_to_read(self) -> Self:
        if self.turns == 0 and len(VIEWS[self.arch]) > 1:
            raise ValueError(
                f"--arch {self.arch} compares a response with its context, so it cannot run with "
                "--turns 0, or on a task that has none. Use --arch single or lstm"
            )
        return self

    @property
    def short_name(self) -> str:
        return self.arch

    @property
    def paper_row(self) -> str:
        row = "response-only" if self.turns == 0 else self.arch.removesuffix("-or")
        return f"roberta-large {row}"

    def check(self, task: Task) -> None:
        if len(VIEWS[self.arch]) > 1 and not task.has_context:
            raise InputError(
                f"--arch {self.arch} needs context, and {task.name} has none. "
                "Use --arch single or lstm."
            )
        if self.arch == "siamese-or" and not has_two_classes(task.target):
            raise InputError("--arch siamese-or needs two classes. Use --arch siamese.")

    def logits(self, target: Target) -> int:
        return target.outputs + (self.none_label and isinstance(target, LabelSet))

    def settings(self, target: Target) -> FineTuneSettings:
        network = self.network(Pretrained(self.encoder).config, target)
        return self._settings(FineTuneSettings, target, network=network)

    def network(self, encoder: EncoderConfig, target: Target) -> NetworkSettings:
        """Fit the recipe to an encoder and a target, or say why it does not."""
        if self.max_length > encoder.max_length:
            raise InputError(
                f"--max-length is {self.max_length}, but {self.encoder} reads at most "
                f"{encoder.max_length} tokens."
            )
        depth = max(1, round(encoder.layers * self.keep_depth))
        trained: CountOrAll = (
            min(depth, AUTO_TRAIN_LAYERS) if self.train_layers == "auto" else self.train_layers
        )
        if encoder.sealed:
            depth, trained = encoder.layers, self._whole_or_none(encoder)
        depth = encoder.layers if trained == "all" else max(depth, trained)
        if depth > encoder.layers:
            raise InputError(
                f"--train-layers is {trained}, but {self.encoder} has {encoder.layers} layers."
            )
        return NetworkSettings(
            arch=self.arch,
            encoder=encoder.model_copy(update={"layers": depth}),
            train_layers=trained,
            pooling=self.pooling,
            lstm_units=self.lstm_units,
            head_units=self.head_units,
            head_dropout=self.head_dropout,
            outputs=self.logits(target),
        )

    def _whole_or_none(self, encoder: EncoderConfig) -> CountOrAll:
        if self.train_layers not in (0, "all", "auto"):
            raise InputError(
                f"{self.encoder} is a TensorFlow Hub encoder, which cannot be split. "
                "Use --train-layers 0 or all."
            )
        if self.arch == "lstm" and encoder.layers < 2:
            raise InputError(f"--arch lstm needs encoder_outputs, which {self.encoder} lacks.")
        return 0 if self.train_layers == 0 else "all"

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        if len(VIEWS[self.arch]) > 1 and not any(row.context for row in data.train):
            raise InputError(f"--arch {self.arch} needs context, and no training row has any.")
        settings = self.settings(data.target)
        start_tensorflow()
        from keras_figlang.neural.training.planning import plan_fine_tuning

        return plan_fine_tuning(settings, data, execution)

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        start_tensorflow()
        from keras_figlang.neural.training.fitting import fine_tune

        fine_tune(self.settings(data.target), data, stage, execution)

    def load(self, target: Target, stage: Stage) -> Predictor:
        return Predictor.of(target, StoredNetwork.open(stage))
