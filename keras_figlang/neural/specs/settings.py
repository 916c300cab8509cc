"""All that the engine is told: the network, which a run stores, and how to train it."""

from typing import Any, Literal

from pydantic import BaseModel

from keras_figlang.data.cleaning import Rule
from keras_figlang.runs.interfaces import CountOrAll

Architecture = Literal["single", "lstm", "siamese", "siamese-or", "dual"]
Layout = Literal["turns", "paper"]
Pooling = Literal["response", "cls"]
Tensor = Any
View = Literal["response", "context", "conversation"]

# The texts that each architecture gives to its encoders.
VIEWS: dict[Architecture, tuple[View, ...]] = {
    "single": ("conversation",),
    "lstm": ("conversation",),
    "siamese": ("conversation", "response"),
    "siamese-or": ("conversation", "response"),
    "dual": ("context", "response"),
}

# Each token has a role, which doubles as the padding mask.
PADDING, CONTEXT, RESPONSE = 0, 1, 2


class EncoderConfig(BaseModel, frozen=True):
    """The shape of a BERT, RoBERTa or XLM-R encoder."""

    vocabulary_size: int
    layers: int
    width: int
    heads: int
    feedforward_width: int
    max_length: int
    token_types: int
    norm_epsilon: float
    dropout: float
    attention_dropout: float
    # A TensorFlow Hub SavedModel, which cannot be cut at a layer.
    sealed: bool = False


class TextSettings(BaseModel, frozen=True):
    """How a raw conversation becomes token ids."""

    rules: tuple[Rule, ...]
    layout: Layout
    turns: CountOrAll
    max_length: int


class NetworkSettings(BaseModel, frozen=True):
    """All that the graph depends on. `encoder.layers` counts the layers that are kept."""

    arch: Architecture
    encoder: EncoderConfig
    train_layers: CountOrAll
    pooling: Pooling
    lstm_units: int
    head_units: int
    head_dropout: float
    outputs: int

    @property
    def views(self) -> tuple[View, ...]:
        return VIEWS[self.arch]

    @property
    def frozen_layers(self) -> int:
        return 0 if self.train_layers == "all" else self.encoder.layers - self.train_layers

    @property
    def trunk_layers(self) -> int | None:
        """The layers below the cached states, or None if even the embeddings are trained."""
        if self.train_layers == "all":
            return None
        if self.encoder.sealed:
            return self.encoder.layers
        # `lstm` reads the last layer's input as well as its output.
        return min(self.frozen_layers, self.encoder.layers - (self.arch == "lstm"))

    @property
    def state_width(self) -> int:
        """Of the trunk's output. For `lstm`, a sealed encoder's has two layers side by side."""
        return self.encoder.width * (2 if self.encoder.sealed and self.arch == "lstm" else 1)

    def trains(self, layer: int | None) -> bool:
        """Whether a layer is trained. `None` is the embeddings."""
        return self.train_layers == "all" or (layer is not None and layer >= self.frozen_layers)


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
    # As the user gave them, for TensorBoard.
    hyperparameters: dict[str, Any]

    @property
    def schedule(self) -> str:
        return (
            f"epochs: {self.epochs}; batch size: {self.batch_size}; "
            f"learning rate: {self.learning_rate:g}"
        )

    @property
    def common_to_workers(self) -> str:
        """Each worker of a cluster may keep the encoder in a folder of its own."""
        return repr(self.hyperparameters | {"encoder": None})


class FineTuneSettings(TrainingSettings, frozen=True):
    encoder: str
    network: NetworkSettings


class ConvolutionSettings(TrainingSettings, frozen=True):
    encoder: str | None
    words: int
    width: int
    filters: int
    dropout: float
