"""Seeded samples, and held-out rows that share no thread with the training rows."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from keras_figlang.data.copies import CopyKeys, copy_keys
from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.1


def stratified_sample(examples: Sequence[Example], size: int, *, seed: int) -> list[Example]:
    return [examples[row] for row in stratified_rows(examples, size, seed=seed)]


def stratified_rows(examples: Sequence[Example], size: int, *, seed: int) -> list[int]:
    """The numbers of `size` rows that have the labels in their original shares, in order."""
    strata = _strata(examples)
    totals = Counter(strata)
    seen: Counter[str] = Counter()
    turn = np.empty(len(examples))
    for row in np.random.default_rng(seed).permutation(len(examples)):
        turn[row] = seen[strata[row]] / totals[strata[row]]
        seen[strata[row]] += 1
    return sorted(np.argsort(turn, kind="stable")[:size].tolist())


def threads(examples: Sequence[Example], keys_of: CopyKeys = copy_keys) -> list[list[int]]:
    """Row numbers, grouped so that rows with any text in common are together.

    That joins duplicates, replies to one post, and a reply with the rows that quote it as context.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import, and only training needs it.

    keys = keys_of(_texts(examples))
    nodes: dict[str, int] = {}
    links = [
        (row, nodes.setdefault(keys[text], len(examples) + len(nodes)) if text in keys else row)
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


def validation_rows(
    examples: Sequence[Example],
    *,
    seed: int,
    share: float = VALIDATION_SHARE,
    barred: Collection[int] = frozenset(),
) -> set[int]:
    """The numbers of the rows to hold out: whole threads, up to a `share` of each label.

    A thread that has any of the `barred` rows is never held out.
    """
    held_out = _whole_groups(examples, threads(examples), seed, share, barred)
    if len(held_out) < len(examples) * share / 3:
        replies = threads([Example(row.id, row.response) for row in examples])
        if len(apart := _whole_groups(examples, replies, seed, share, barred)) > len(held_out):
            log.warning(
                "Most rows are in a few threads, so the validation rows share threads with the "
                "training rows, and their score may flatter."
            )
            held_out = apart
    if not held_out:
        raise InputError(
            "The earlier run was trained on nearly all of these rows, so none can be held out "
            "for validation. Add new rows, or give some with --dev."
            if barred
            else f"{len(examples)} rows are too few, or too alike, to hold some out for "
            "validation. Train on more rows."
        )
    return held_out


def _whole_groups(
    examples: Sequence[Example],
    groups: list[list[int]],
    seed: int,
    share: float,
    barred: Collection[int],
) -> set[int]:
    strata = _strata(examples)
    totals = Counter(strata)
    room = Counter({label: min(n - 1, max(1, round(n * share))) for label, n in totals.items()})
    held_out: set[int] = set()
    for index in np.random.default_rng(seed).permutation(len(groups)):
        labels = Counter(strata[row] for row in groups[index])
        if labels <= room and not any(row in barred for row in groups[index]):
            room -= labels
            held_out.update(groups[index])
    return held_out


def folds(
    examples: Sequence[Example], count: int, *, seed: int, keys_of: CopyKeys = copy_keys
) -> np.ndarray:
    """Each row's fold: whole threads, dealt so that the folds have like sizes and labels."""
    groups, strata = threads(examples, keys_of), _strata(examples)
    if len(groups) < count:
        raise InputError(
            f"{len(examples)} rows in {len(groups)} threads are too few for {count} folds. "
            "Train on more rows, or lower --folds."
        )
    shuffled = (groups[index] for index in np.random.default_rng(seed).permutation(len(groups)))
    fold_of, sizes = np.empty(len(examples), int), np.zeros(count, int)
    for group in sorted(shuffled, key=lambda rows: (-len(rows), strata[rows[0]])):
        fold_of[group] = smallest = sizes.argmin()
        sizes[smallest] += len(group)
    return fold_of


def apart_from(
    held_out: Sequence[Example], examples: Sequence[Example], keys_of: CopyKeys = copy_keys
) -> list[Example]:
    """The examples that have no text in common with any held-out row."""
    if not examples:
        return []
    keys = keys_of(_texts([*held_out, *examples]))
    taken = set(map(keys.get, _texts(held_out))) - {None}
    return [row for row in examples if taken.isdisjoint(map(keys.get, _texts([row])))]


def _texts(examples: Sequence[Example]) -> Iterator[str]:
    return (text for row in examples for text in (row.response, *row.context))


def _strata(examples: Sequence[Example]) -> list[str]:
    """What to keep in proportion: a row's class, or the rarest of its labels. Scores have none."""

    def names(label: object) -> list[str]:
        if isinstance(label, tuple):
            present = ((head, each) for head, each in enumerate(label) if each is not None)
            return [f"{head} {name}" for head, each in present for name in names(each) or [""]]
        if isinstance(label, frozenset):
            return sorted(label)
        return [label] if isinstance(label, str) else []

    totals = Counter(name for row in examples for name in names(row.label))
    return [min(names(row.label), key=totals.__getitem__, default="") for row in examples]


def earlier_turns(examples: Sequence[Example]) -> list[Example]:
    """Each context turn as an unlabelled post of its own, after the turns before it."""
    known = {row.response for row in examples}
    turns = {
        turn: Example(f"turn {number + 1} before {row.id}", turn, row.context[:number])
        for row in examples
        for number, turn in enumerate(row.context)
        if turn not in known and turn.strip()
    }
    return list(turns.values())
