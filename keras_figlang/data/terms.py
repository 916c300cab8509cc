"""The terms that count as a conversation's features. Python and a TensorFlow graph both read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from keras_figlang.data.cleaning import Rule


class Block(NamedTuple):
    """A group of columns: the text that it reads, and its shortest and longest n-grams."""

    text: Literal["response", "context"]
    unit: Literal["word", "character"]
    lengths: tuple[int, int]


BLOCKS = {
    "response_words": Block("response", "word", (1, 2)),
    "response_characters": Block("response", "character", (2, 5)),
    "context_words": Block("context", "word", (1, 2)),
}


@dataclass(frozen=True)
class Terms:
    turns: int | Literal["all"]
    rules: Sequence[Rule]
    # For each block, its terms in column order with their inverse document frequencies.
    weights: dict[str, dict[str, float]]


class LinearWeights(Protocol):
    @property
    def terms(self) -> Terms: ...
    @property
    def kernel(self) -> np.ndarray: ...
    @property
    def bias(self) -> np.ndarray: ...
