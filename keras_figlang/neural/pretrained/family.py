"""What an encoder family is. `encoders/families.py` has the built-in ones."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from keras_figlang.neural.pretrained.weight_files import WeightFiles
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey
from keras_figlang.neural.specs.registry import Registry
from keras_figlang.neural.specs.settings import HeadActivation, Pooling

# A `keras.Layer`. Planning reads a family without TensorFlow.
Layer = Any
# PyTorch's names for those of Keras.
PARAMETERS = {"kernel": "weight", "embeddings": "weight", "gamma": "weight", "beta": "bias"}


class SpecialTokens(NamedTuple):
    """How a family's vocabularies spell their control tokens.

    Args:
        start, end, unknown, mask: The tokens.
        separators: How many `end` tokens stood between two texts in pretraining.

    Example:
        SpecialTokens("[CLS]", "[SEP]", "[UNK]", "[MASK]", separators=1)
    """

    start: str
    end: str
    unknown: str
    mask: str
    separators: Literal[1, 2]


class ClassifierHead(NamedTuple):
    """What `transformers` puts on an encoder to classify a sequence.

    Args:
        modules: The checkpoint's names for `head_hidden`, for `head`, and for any `head_norm`.
        activation, pooling: As in a recipe's `head_activation` and `pooling`.

    Example:
        ClassifierHead({"head_hidden": "pooler.dense", "head": "classifier"}, "tanh")
    """

    modules: dict[str, str]
    activation: HeadActivation
    pooling: Pooling = "cls"


class Family(ABC):
    """Encoders that have the same layers and weight names. docs/extending.md has an example.

    A layer's weights are loaded by the names of its sublayers, so each of those needs a name.

    Example:
        @register_family
        class Mine(Family):
            name, title, special_tokens = "mine", "Mine", Bert.special_tokens
    """

    # The `model_type` in config.json, which runs store.
    name: str
    # For messages.
    title: str
    # The first set that a checkpoint's vocabulary has is used.
    special_tokens: tuple[SpecialTokens, ...]

    @abstractmethod
    def read_config(self, raw: dict[str, Any]) -> dict[str, Any]:
        """`EncoderConfig`'s fields, from config.json. A ValueError says what is not supported."""

    @abstractmethod
    def weight_name(self, layer: LayerKey, module: str, parameter: str) -> str:
        """The checkpoint's name for a sublayer's weight, such as (0, "query", "kernel").

        Nested sublayers are joined by "/", and a layer's own weights have the module "".
        """

    def usual_spelling(self, name: str) -> str:
        """A name in a checkpoint as `weight_name` spells it: without the model's prefix, say."""
        return name

    def weight(
        self, files: WeightFiles, raw: dict[str, Any], layer: LayerKey, module: str, parameter: str
    ) -> np.ndarray:
        """The weight as Keras lays it out. `raw` is config.json."""
        array = files.tensor(self.weight_name(layer, module, parameter))
        return array.T if parameter == "kernel" else array

    @abstractmethod
    def embeddings(self, config: EncoderConfig, name: str) -> Layer:
        """(ids, roles) to states. Its table of words is the `Embedding` named `tokens`."""

    @abstractmethod
    def layer(self, config: EncoderConfig, depth: int, name: str) -> Layer:
        """(states, roles) to states. A `TransformerLayer` skips the tokens that nothing reads."""

    def final_norm(self, config: EncoderConfig, name: str) -> Layer | None:
        """States to states, after the last layer that is kept."""
        return None

    def has_mlm_head(self, files: WeightFiles) -> bool:
        return False

    def mlm_head(self, config: EncoderConfig, name: str) -> Layer:
        """(states [tokens, width], table of words [words, width]) to logits [tokens, words]."""
        raise NotImplementedError

    def classifier_head(self, raw: dict[str, Any]) -> ClassifierHead | None:
        """With one, the family's sequence classifiers open as runs."""
        return None


FAMILIES: Registry[Family] = Registry("encoder family")
Kind = TypeVar("Kind", bound=type[Family])


def register_family(family: Kind) -> Kind:
    """Read the checkpoints whose `model_type` is the class's `name`.

    Args:
        family: A subclass of `Family`.

    Returns:
        The class, so that this can decorate it.

    Example:
        @register_family
        class Camembert(XLMRoberta):
            name, title = "camembert", "CamemBERT"
    """
    FAMILIES.add(family.name, family(), family.__module__)
    return family


def family_titles() -> str:
    return ", ".join(family.title for family in FAMILIES.values())
