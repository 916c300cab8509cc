"""Seeded samples, and validation rows that share no thread with the training rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError

VALIDATION_SHARE = 0.1


def stratified_sample(examples: Sequence[Example], size: int, *, seed: int) -> list[Example]:
    return [examples[row] for row in stratified_rows(examples, size, seed=seed)]


def stratified_rows(examples: Sequence[Example], size: int, *, seed: int) -> list[int]:
    """The numbers of `size` rows that have the labels in their original shares, in order."""
    totals = Counter(example.label for example in examples)
    seen: Counter[str | None] = Counter()
    turn = np.empty(len(examples))
    for row in np.random.default_rng(seed).permutation(len(examples)):
        label = examples[row].label
        turn[row] = seen[label] / totals[label]
        seen[label] += 1
    return sorted(np.argsort(turn, kind="stable")[:size].tolist())


def threads(examples: Sequence[Example]) -> list[list[int]]:
    """Row numbers, grouped so that rows with any text in common are together.

    That joins duplicates, replies to one post, and a reply with the rows that quote it as context.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import, and only training needs it.

    nodes: dict[str, int] = {}
    links = [
        (row, nodes.setdefault(_wording(text), len(examples) + len(nodes)))
        for row, example in enumerate(examples)
        for text in (example.response, *example.context)
    ]
    size = len(examples) + len(nodes)
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(size, size))
    _, components = csgraph.connected_components(graph, directed=False)
    groups = defaultdict(list)
    for row in range(len(examples)):
        groups[components[row]].append(row)
    return list(groups.values())


def validation_rows(examples: Sequence[Example], *, seed: int) -> set[int]:
    """The numbers of the rows to hold out: whole threads, up to a tenth of each label."""
    totals = Counter(example.label for example in examples)
    room = Counter(
        {label: min(n - 1, max(1, round(n * VALIDATION_SHARE))) for label, n in totals.items()}
    )
    groups = threads(examples)
    held_out: set[int] = set()
    for index in np.random.default_rng(seed).permutation(len(groups)):
        labels = Counter(examples[row].label for row in groups[index])
        if labels <= room:
            room -= labels
            held_out.update(groups[index])
    if not held_out:
        raise InputError(
            f"{len(examples)} rows in {len(groups)} threads are too few to hold some out for "
            "validation. Train on more rows."
        )
    return held_out


def _wording(text: str) -> str:
    """The text without what differs between copies: mentions, links, case and punctuation."""
    folded = text.casefold()
    return re.sub(r"@\w+|<url>|https?://\S+|\W", "", folded) or folded
