"""All that the engine is told: the network, which a run stores, and how to train it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from keras_figlang.data.cleaning import Rule
from keras_figlang.neural.specs.architecture import ARCHITECTURES, Architecture, View
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey, encoder_config
from keras_figlang.runs.interfaces import CountOrAll, TrainingData

Layout = Literal["turns", "paper"]
Pooling = Literal["response", "cls"]
HeadActivation = Literal["tanh", "relu", "gelu-norm"]
Tensor = Any

# Each token has a role, which doubles as the padding mask.
PADDING, CONTEXT, RESPONSE = 0, 1, 2


class TextSettings(BaseModel, frozen=True):
    """How a raw conversation becomes token ids."""

    rules: tuple[Rule, ...]
    layout: Layout
    turns: CountOrAll
    max_length: int


class NetworkSettings(BaseModel, frozen=True):
    """All that the graph depends on. `encoder.layers` counts the layers that are kept."""

    arch: str
    encoder: Annotated[EncoderConfig, BeforeValidator(encoder_config)]
    train_layers: CountOrAll
    pooling: Pooling
    lstm_units: int
    head_units: int
    head_activation: HeadActivation = "tanh"
    head_dropout: float
    outputs: int

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES.named(self.arch)

    @property
    def views(self) -> tuple[View, ...]:
        return self.architecture.views

    @property
    def frozen_layers(self) -> int:
        return 0 if self.train_layers == "all" else self.encoder.layers - self.train_layers

    @property
    def trunk_layers(self) -> int | None:
        """The layers below the cached states, or None if even the embeddings are trained."""
        if self.train_layers == "all":
            return None
        return self.encoder.trunk_layers(self.frozen_layers, self.architecture.layers)

    @property
    def state_width(self) -> int:
        return self.encoder.state_width(self.architecture.layers)

    def trains(self, layer: LayerKey) -> bool:
        depth = self.encoder.layers - 1 if layer == "final_norm" else layer
        return self.train_layers == "all" or (
            isinstance(depth, int) and depth >= self.frozen_layers
        )


class TrainingSettings(BaseModel, frozen=True):
    """All that the training loop reads. docs/recipes.md explains the fields."""

    text: TextSettings
    outputs: int
    context_dropout: float
    class_weighting: float
    # How far a gold label is moved towards the teacher's output.
    teacher_share: float
    epochs: int
    batch_size: int
    learning_rate: float
    head_rate_factor: float
    warmup: float
    weight_decay: float = 0.0
    layer_decay: float = 1.0
    # As the user gave them, for TensorBoard.
    hyperparameters: dict[str, Any]

    @property
    def schedule(self) -> str:
        return (
            f"epochs: {self.epochs}; batch size: {self.batch_size}; "
            f"learning rate: {self.learning_rate:g}"
            + f"; weight decay: {self.weight_decay:g}" * (self.weight_decay > 0)
            + f"; layer decay: {self.layer_decay:g}" * (self.layer_decay < 1)
        )

    @property
    def common_to_workers(self) -> str:
        """Each worker of a cluster may keep the encoder in a folder of its own."""
        return repr(self.hyperparameters | {"encoder": None})


class FineTuneSettings(TrainingSettings, frozen=True):
    encoder: str
    network: NetworkSettings

    def is_single_pass(self, data: TrainingData) -> bool:
        """Whether each text is read once, so that its frozen states are not worth keeping."""
        return self.epochs == 1 and not data.is_fold


class ConvolutionSettings(TrainingSettings, frozen=True):
    encoder: str | None
    words: int
    width: int
    filters: int
    dropout: float
