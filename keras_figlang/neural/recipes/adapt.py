"""The recipe that adapts an encoder to the task's text before fine-tuning it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.splits import stratified_sample
from keras_figlang.data.targets import Classes, Target, has_two_classes
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import open_encoder
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import HeldOut, Part, PlannedStage, Recipe, TrainingData
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.stage import Stage

_VALIDATION_ROWS = 500


class Adapt(Recipe, frozen=True):
    """Masked language modelling of the layers that `recipe` trains, and then `recipe`.

    Args:
        recipe: A `FineTune`, or strategies around one. All their models start from one adaptation.
        epochs, learning_rate: Of the masked language modelling.
        corpus: "all" the training and unlabelled texts, or those of the "positive" class.

    Example:
        >>> recipe = Adapt(FineTune(), epochs=2)
    """

    kind: Literal["adapt"] = "adapt"
    recipe: Part = Field(kw_only=False)
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 5e-5
    corpus: Literal["all", "positive"] = "all"

    @model_validator(mode="after")
    def _one_adaptation_fits_all_models(self) -> Self:
        parts = list(self.recipe.walk())
        if any(isinstance(part, Adapt) for part in parts):
            raise ValueError("An adapt recipe cannot wrap another")
        models = [part for part in parts if isinstance(part, FineTune)]
        if not models:
            raise ValueError("An adapt recipe needs a fine-tune one inside it")
        if any(model != models[0] for model in models):
            raise ValueError(
                "The fine-tune recipes in an adapt one must have the same settings. "
                "Give each its own adapt recipe"
            )
        if self.fine_tune.train_layers == 0:
            raise ValueError("Adaptation trains layers, so it cannot run with --train-layers 0")
        if self.corpus == "positive" and self.has_folds:
            raise ValueError(
                'The "positive" corpus would give away the folds\' labels. '
                "Put the k-fold outside the adapt recipe"
            )
        return self

    @property
    def fine_tune(self) -> FineTune:
        return next(part for part in self.recipe.walk() if isinstance(part, FineTune))

    @property
    def reads_unlabelled(self) -> bool:
        return self.corpus == "all" or super().reads_unlabelled

    def check(self, task: Task) -> None:
        if self.corpus == "positive" and not has_two_classes(task.target):
            raise InputError(f'{task.name} has no positive class. Adapt on the corpus "all".')
        super().check(task)

    def masking(self, target: Target) -> FineTune:
        """The settings of the adaptation itself. The MLM head needs every layer."""
        config = open_encoder(self.fine_tune.encoder).config
        config.require_weights(self.fine_tune.encoder)
        network = self.fine_tune.network(config, target)
        above_trunk = config.layers - network.frozen_layers
        kept = {"encoder", "cleaning", "layout", "turns", "max_length", "batch_size", "warmup"}
        return FineTune(
            train_layers="all" if network.train_layers == "all" else above_trunk,
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            **self.fine_tune.model_dump(include=kept),
        )

    def texts(self, data: TrainingData) -> TrainingData:
        """The corpus, in an order of its own, and some validation rows. Neither has labels."""
        rows = [*data.train, *data.unlabelled]
        if self.corpus == "positive" and isinstance(data.target, Classes):
            rows = [row for row in rows if row.label == data.target.names[1]] or rows
        validation = stratified_sample(data.validation, _VALIDATION_ROWS, seed=0)
        return TrainingData(data.target, _bare(rows), _bare(validation), data.seed)

    def key(self, texts: TrainingData) -> str:
        """The same for a teacher and its student, which then adapt once."""
        # Adaptation reads none, and with them a paused run of an earlier release would miss it.
        newer = {"weight_decay", "layer_decay", "head_activation"}
        settings = self.masking(texts.target).model_dump_json(exclude=newer)
        content = f"{settings} {texts.seed} {fingerprint([*texts.train, *texts.validation])}"
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        masking = self.masking(data.target)
        open_encoder(masking.encoder).require_mlm_head(download=False)
        stages, texts = self.recipe.plan(data, execution), self.texts(data)
        from keras_figlang.neural.training.planning import plan_adaptation

        return [
            plan_adaptation(masking.settings(data.target), texts, self.key(texts), execution),
            *stages,
        ]

    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        start_tensorflow()
        from keras_figlang.neural.training.fitting import adapt, is_finished

        if is_finished(stage, execution):
            return
        texts = self.texts(data)
        # In the run's scratch folder, where other stages find it until the run ends.
        adapted = Stage(
            stage.root.scratch / f"adapted-{self.key(texts)}", stage.logs / "adaptation"
        )
        adapt(self.masking(data.target).settings(data.target), texts, adapted, execution)
        self.recipe.fit(replace(data, adaptation=adapted), stage, execution)

    def load(self, target: Target, stage: Stage) -> Predictor:
        return self.recipe.load(target, stage)

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        return self.recipe.held_out(data, stage, execution, hidden)


def _bare(rows: Sequence[Example]) -> list[Example]:
    return [Example(0, *texts) for texts in sorted({(row.response, row.context) for row in rows})]
