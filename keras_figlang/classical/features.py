"""Counts and TF-IDF of a conversation's terms."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.data.cleaning import cleaner
from keras_figlang.data.examples import Example
from keras_figlang.data.terms import BLOCKS, Terms
from keras_figlang.errors import InputError
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.stage import damaged, read_json

_FILE = "features.json"
_ANALYSERS = {"word": {"token_pattern": r"\w+|[^\w\s]"}, "character": {"analyzer": "char_wb"}}


def fit_terms(
    reading: Terms, examples: Sequence[Example], blocks: Iterable[str], most: int | None
) -> Terms:
    """`reading`, with the terms that two or more examples have: at `most` that many a block."""
    from sklearn.feature_extraction.text import TfidfTransformer  # Slow to import.

    texts, weights = _texts(reading, examples), {}
    for block in blocks:
        # scikit-learn refuses a block without terms, as when no context is read.
        with suppress(ValueError):
            counter = _counter(block)
            counts = _count(block, texts[BLOCKS[block].text], counter.fit_transform)
            kept = np.flatnonzero(counts.getnnz(axis=0) >= 2)
            if most is not None and len(kept) > most:
                kept = np.sort(kept[np.argsort(-np.ravel(counts.sum(axis=0))[kept])[:most]])
            idf = TfidfTransformer().fit(counts[:, kept]).idf_.tolist()
            weights[block] = dict(zip(counter.get_feature_names_out()[kept], idf, strict=True))
    if not weights:
        raise InputError("No two training rows have a term in common. Train on more rows.")
    return replace(reading, weights=weights)


class TermCounter:
    """Holds the look-up tables, which are slow to make."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._blocks = [
            (block, _counter(block, list(weights)), np.array(list(weights.values())))
            for block, weights in terms.weights.items()
        ]

    def matrix(self, examples: Sequence[Example], *, counts: bool = False) -> Any:
        """A sparse matrix [rows, terms] of counts, or of TF-IDF with each block at length one."""
        from scipy import sparse  # Slow to import.
        from sklearn.preprocessing import normalize

        texts, blocks = _texts(self.terms, examples), []
        for block, counter, idf in self._blocks:
            matrix = _count(block, texts[BLOCKS[block].text], counter.transform)
            if not counts:
                matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
                matrix = normalize(matrix)
            blocks.append(matrix)
        return sparse.csr_matrix(sparse.hstack(blocks))


def save_terms(folder: Path, terms: Terms) -> None:
    write_text(folder / _FILE, json.dumps(asdict(terms)))


def load_terms(folder: Path) -> Terms:
    try:
        return Terms(**read_json(folder / _FILE))
    except TypeError as error:
        raise damaged(folder / _FILE) from error


def _texts(terms: Terms, examples: Sequence[Example]) -> dict[str, list[str]]:
    clean = cleaner(terms.rules)

    def context(example: Example) -> str:
        newest_first = filter(None, map(clean, reversed(example.context)))
        count = None if terms.turns == "all" else terms.turns
        return " ".join(itertools.islice(newest_first, count))

    return {
        "response": [clean(example.response) for example in examples],
        "context": [context(example) for example in examples],
    }


def _counter(block: str, terms: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    options = {"ngram_range": BLOCKS[block].lengths, **_ANALYSERS[BLOCKS[block].unit]}
    return CountVectorizer(vocabulary=terms, dtype=np.float64, **options)


def _count(block: str, texts: Sequence[str], count: Callable[[Iterable[str]], Any]) -> Any:
    """[rows, terms]. Character terms lie within words, so each distinct word is analysed once."""
    from scipy import sparse  # Slow to import.

    if BLOCKS[block].unit == "word":
        return count(texts)
    numbers: dict[str, int] = {}
    rows = [[numbers.setdefault(word, len(numbers)) for word in text.split()] for text in texts]
    columns, starts = list(itertools.chain(*rows)), np.cumsum([0, *map(len, rows)])
    words = sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(rows), len(numbers)))
    return (words @ count(numbers)).sorted_indices()
