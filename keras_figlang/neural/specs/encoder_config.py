"""An encoder's shape, and where it can be split into a frozen trunk and a trained top."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from keras_figlang.errors import InputError
from keras_figlang.runs.interfaces import CountOrAll

AUTO_TRAIN_LAYERS = 4
# A Transformer layer by its depth from 0, or one of the layers around them.
LayerKey = int | Literal["embeddings", "final_norm", "mlm_head"]
TrainLayers = CountOrAll | Literal["auto"]


class EncoderConfig(BaseModel, frozen=True, populate_by_name=True, serialize_by_alias=True):
    """Below, `read` is the number of last layers that the architecture reads."""

    vocabulary_size: int
    layers: int
    width: int
    heads: int
    feedforward_width: int
    # Whether the feedforward network has a third matrix, as GeGLU does.
    gated: bool = False
    max_length: int
    token_types: int = 1
    norm_epsilon: float
    dropout: float
    attention_dropout: float
    tf_hub: bool = Field(default=False, validation_alias="sealed", serialization_alias="sealed")
    # Runs of formats 1 and 2 name none. All of their encoders have BERT's layers.
    family: str = "bert"
    # Whatever else the family's layers need, as JSON.
    options: dict[str, Any] = {}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def split(
        self, name: str, keep_depth: float, train_layers: TrainLayers, read: int
    ) -> tuple[int, CountOrAll]:
        """How many layers are kept, and how many of those are trained."""
        kept = max(1, round(self.layers * keep_depth))
        trained = min(kept, AUTO_TRAIN_LAYERS) if train_layers == "auto" else train_layers
        kept = self.layers if trained == "all" else max(kept, trained)
        if kept > self.layers:
            raise InputError(f"--train-layers is {trained}, but {name} has {self.layers} layers.")
        # The embeddings count as the lowest layer that can be read.
        if read > kept + 1:
            raise InputError(
                f"The architecture reads {read} layers, and {kept} of {name} are kept."
            )
        return kept, trained

    def trunk_layers(self, frozen: int, read: int) -> int:
        """The trunk ends at or below the lowest layer that is read."""
        return min(frozen, self.layers - read + 1)

    def state_width(self, read: int) -> int:
        """Of the trunk's output."""
        return self.width

    def require_weights(self, name: str) -> None:
        """Refuse an encoder whose weights cannot be read one by one."""


class HubEncoderConfig(EncoderConfig, frozen=True):
    """A TensorFlow Hub SavedModel, which cannot be split: it is trained whole, or not at all."""

    def split(
        self, name: str, keep_depth: float, train_layers: TrainLayers, read: int
    ) -> tuple[int, CountOrAll]:
        if train_layers not in (0, "all", "auto"):
            raise InputError(
                f"{name} is a TensorFlow Hub encoder, which cannot be split. "
                "Use --train-layers 0 or all."
            )
        if read > self.layers:
            raise InputError(f"The architecture needs {read} encoder_outputs, which {name} lacks.")
        return self.layers, 0 if train_layers == 0 else "all"

    def trunk_layers(self, frozen: int, read: int) -> int:
        return self.layers

    def state_width(self, read: int) -> int:
        """The layers that are read lie side by side."""
        return self.width * read

    def require_weights(self, name: str) -> None:
        raise InputError(
            f"{name} is a TensorFlow Hub encoder, which has no MLM head to adapt with, and does "
            "not give up its word vectors."
        )


def encoder_config(fields: Any) -> EncoderConfig:
    """A configuration of the right class."""
    config = EncoderConfig.model_validate(fields)
    return HubEncoderConfig(**dict(config)) if config.tf_hub else config
