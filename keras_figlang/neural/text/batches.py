"""Grouping rows of like length, and padding them into arrays."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from keras_figlang.neural.specs.settings import PADDING
from keras_figlang.neural.text.preprocessing import TokenRow, Tokens

# Rows are sorted within pools of this many batches, so that batches differ between epochs.
POOL_BATCHES = 64
INFERENCE_ROWS = 16
# On a CPU, one more call costs about as much as this many tokens.
_CALL_TOKENS = 24


class TokenArrays(Protocol):
    """Gives each text's states [tokens, width], in half precision."""

    width: int

    def __call__(self, texts: Sequence[Tokens]) -> Sequence[np.ndarray]: ...


def batches_by_length(
    rows: Sequence[TokenRow], size: int, among: np.ndarray | None = None
) -> list[np.ndarray]:
    """TokenRow numbers in batches that need little padding. Only one batch may be short."""
    numbers = np.arange(len(rows)) if among is None else among
    if not len(numbers):
        return []
    lengths = np.array([[len(tokens.ids) for tokens in rows[int(n)].values()] for n in numbers])
    longer, *others = np.argsort(-lengths.sum(axis=0), kind="stable")
    order = np.argsort(lengths[:, longer], kind="stable")
    for view in others:
        # With two views, cut the order into bands and sort each band by the other view.
        band = np.arange(len(order)) // (size * max(1, math.isqrt(len(order) // size)))
        order = order[np.lexsort((lengths[order, view], band))]
    return np.split(numbers[order], range(size, len(order), size))


def tight_batches(rows: Sequence[TokenRow]) -> Iterator[list[int]]:
    """For prediction. Among few rows, as in a server's batch, lengths differ too much to pad."""
    for numbers in batches_by_length(rows, INFERENCE_ROWS):
        lengths = np.array([[len(tokens.ids) for tokens in rows[n].values()] for n in numbers])
        start = 0
        for end in range(1, len(numbers)):
            if (
                lengths[start : end + 1].max(axis=0) - lengths[start : end + 1]
            ).sum() > _CALL_TOKENS:
                yield numbers[start:end].tolist()
                start = end
        yield numbers[start:].tolist()


def shuffled_batches(
    rows: Sequence[TokenRow], size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """One epoch's batches of row numbers."""
    pool_size = size * POOL_BATCHES
    pools = np.split(random.permutation(len(rows)), range(pool_size, len(rows), pool_size))
    batches = [batch for pool in pools for batch in batches_by_length(rows, size, pool)]
    return [batches[index] for index in random.permutation(len(batches))]


def pad(arrays: Sequence[np.ndarray], value: int, length: int | None = None) -> np.ndarray:
    """Stack arrays [tokens, ...] as [rows, length, ...]; by default as long as the longest."""
    length = length or max(map(len, arrays))
    padded = np.full((len(arrays), length, *arrays[0].shape[1:]), value, arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded


def model_inputs(
    rows: Sequence[TokenRow], *, states: TokenArrays | None = None, length: int | None = None
) -> dict[str, np.ndarray]:
    """A batch for the whole model or, given the trunk's `states`, for its top."""
    inputs = {}
    for view in rows[0]:
        texts = [row[view] for row in rows]
        tokens = states(texts) if states else [text.ids for text in texts]
        # The roles hide padded positions, so any value will do there.
        inputs[f"{view}_tokens"] = pad(tokens, 0, length)
        inputs[f"{view}_roles"] = pad([text.roles for text in texts], PADDING, length)
    return inputs


def unpadded_batches(rows: Sequence[TokenRow], most_tokens: int) -> list[list[int]]:
    """Row numbers in batches whose rows have the same lengths, the longest first."""
    alike = defaultdict(list)
    for number, row in enumerate(rows):
        alike[tuple(len(tokens.ids) for tokens in row.values())].append(number)
    batches = []
    for lengths in sorted(alike, key=sum, reverse=True):
        numbers, size = alike[lengths], max(most_tokens // sum(lengths), 1)
        batches += [numbers[start : start + size] for start in range(0, len(numbers), size)]
    return batches
