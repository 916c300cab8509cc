"""The recipe that fine-tunes a pretrained encoder."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator
from pydantic_core import PydanticCustomError

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import LabelSet, Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import open_encoder
from keras_figlang.neural.recipes.base import NeuralRecipe, Share
from keras_figlang.neural.recipes.stored import StoredNetwork
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.neural.specs.architecture import ARCHITECTURES, Architecture
from keras_figlang.neural.specs.encoder_config import EncoderConfig, TrainLayers
from keras_figlang.neural.specs.settings import (
    FineTuneSettings,
    HeadActivation,
    NetworkSettings,
    Pooling,
)
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import PlannedStage, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage

# The recipe `paper` holds this under every architecture.
_AS_IN_PAPER = ("lstm_units", 256)
# A run records all of its recipe's fields, whether or not they apply.
_IN_EVERY_RECORD = {"kind", "keep_depth", "lstm_units", "head_units", "head_dropout", "warmup"}


class FineTune(NeuralRecipe, frozen=True):
    """Trains the top layers of a pretrained encoder, and a head. docs/recipes.md has every field.

    Args:
        arch: The architecture, such as "single", "lstm", "siamese" or "dual".
        encoder: A Hugging Face name, a KerasHub preset, a TensorFlow Hub address, or a folder. From
            a run's folder, training also takes the head, where the labels correspond.
        keep_depth: The share of its layers that are kept.
        train_layers: How many of those are trained, from the top, or "all".
        turns: How many context turns are read, or "all".
        epochs, batch_size, learning_rate: The schedule.
        weight_decay: Decoupled, as in AdamW. Biases and norms are left out.
        layer_decay: Each encoder layer's learning rate is this share of the one above it.

    Example:
        >>> recipe = FineTune(encoder="FacebookAI/roberta-large", arch="lstm", epochs=3)
    """

    kind: Literal["fine-tune"] = "fine-tune"
    arch: str = "single"
    encoder: str = Field(default="FacebookAI/roberta-base", min_length=1)
    keep_depth: float = Field(default=1.0, gt=0, le=1)
    train_layers: TrainLayers = "auto"
    pooling: Pooling = "response"
    lstm_units: PositiveInt = 128
    head_units: int = Field(default=0, ge=0)
    head_activation: HeadActivation = "tanh"
    head_dropout: Share = 0.1
    none_label: bool = True
    weight_decay: float = Field(default=0.0, ge=0, le=1)
    layer_decay: float = Field(default=1.0, gt=0, le=1)

    @field_validator("arch")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in ARCHITECTURES:
            raise PydanticCustomError(
                "unregistered", "{choices}", {"choices": ARCHITECTURES.choices}
            )
        return name

    @model_validator(mode="after")
    def _second_input_has_something_to_read(self) -> Self:
        if self.turns == 0 and self.architecture.needs_context:
            raise ValueError(
                f"--arch {self.arch} compares a response with its context, so it cannot run with "
                "--turns 0, or on a task that has none. Use --arch single or lstm"
            )
        return self

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES.named(self.arch)

    @property
    def short_name(self) -> str:
        return self.arch

    @property
    def paper_row(self) -> str:
        row = "response-only" if self.turns == 0 else self.arch.removesuffix("-or")
        return f"roberta-large {row}"

    def check(self, task: Task) -> None:
        if self.architecture.needs_context and not task.has_context:
            raise InputError(
                f"--arch {self.arch} needs context, and {task.name} has none. "
                "Use --arch single or lstm."
            )
        if reason := self.architecture.refuses(task.target):
            raise InputError(f"--arch {self.arch} {reason}")
        unread = dict.fromkeys(self.architecture.ignores, f"--arch {self.arch}")
        if not isinstance(task.target, LabelSet):
            unread["none_label"] = "a task that is not a label set"
        if not self.head_units:
            unread["head_activation"] = "a head without head_units"
        for name, cause in unread.items():
            if self._was_chosen(name):
                raise InputError(f"{name!r} does not apply to {cause}. Take it out of the recipe.")

    def _was_chosen(self, name: str) -> bool:
        """Whether a value is the user's, and not a default or part of a run's record."""
        value = getattr(self, name)
        inherited = value == FineTune.model_fields[name].default or (name, value) == _AS_IN_PAPER
        return not (inherited or self.model_fields_set >= _IN_EVERY_RECORD)

    def logits(self, *targets: Target) -> int:
        is_one_label_set = len(targets) == 1 and isinstance(targets[0], LabelSet)
        return super().logits(*targets) + (self.none_label and is_one_label_set)

    def settings(self, *targets: Target) -> FineTuneSettings:
        network = self.network(open_encoder(self.encoder).config, *targets)
        return self._settings(FineTuneSettings, *targets, network=network)

    def network(self, encoder: EncoderConfig, *targets: Target) -> NetworkSettings:
        """Fit the recipe to an encoder and its heads' targets, or say why it does not."""
        if self.max_length > encoder.max_length:
            raise InputError(
                f"--max-length is {self.max_length}, but {self.encoder} reads at most "
                f"{encoder.max_length} tokens."
            )
        read = self.architecture.layers
        depth, trained = encoder.split(self.encoder, self.keep_depth, self.train_layers, read)
        # The recipe `paper` has a decay whatever the flags.
        wants_decay = self.layer_decay < 1 and self.layout != "paper"
        if wants_decay and (encoder.tf_hub or trained in (0, 1)):
            cause = "a TensorFlow Hub encoder" if encoder.tf_hub else f"--train-layers {trained}"
            raise InputError(
                f"--layer-decay needs two or more trained layers to tell apart, so it does not "
                f"apply to {cause}."
            )
        return NetworkSettings(
            arch=self.arch,
            encoder=encoder.model_copy(update={"layers": depth}),
            train_layers=trained,
            pooling=self.pooling,
            lstm_units=self.lstm_units,
            head_units=self.head_units,
            head_activation=self.head_activation,
            head_dropout=self.head_dropout,
            outputs=self.logits(*targets),
        )

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        if self.architecture.needs_context and not any(row.context for row in data.train):
            raise InputError(f"--arch {self.arch} needs context, and no training row has any.")
        settings = self.settings(*data.targets)
        start_tensorflow()
        from keras_figlang.neural.training.planning import plan_fine_tuning

        return plan_fine_tuning(settings, data, execution)

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        start_tensorflow()
        from keras_figlang.neural.training.fitting import fine_tune, is_finished

        # The settings need the encoder's files, which a finished run does without.
        if not is_finished(stage, execution):
            fine_tune(self.settings(*data.targets), data, stage, execution)

    def outputs(
        self, rows: Sequence[Example], target: Target, stage: Stage, execution: Execution
    ) -> np.ndarray:
        if stage.manifest().get("single_pass"):
            return self.load(target, stage).predict(rows)
        return super().outputs(rows, target, stage, execution)

    def load(self, target: Target, stage: Stage) -> Predictor:
        return Predictor.of(target, StoredNetwork.open(stage))
