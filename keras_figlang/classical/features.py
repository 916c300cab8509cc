"""Counts and TF-IDF of a conversation's terms."""

import itertools
import json
from collections.abc import Iterable, Sequence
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
    from sklearn.feature_extraction.text import TfidfVectorizer  # Slow to import.

    texts, weights = _texts(reading, examples), {}
    for block in blocks:
        # scikit-learn refuses a block without terms, as when no context is read.
        with suppress(ValueError):
            vectorizer = TfidfVectorizer(min_df=2, max_features=most, **_options(block))
            fitted = vectorizer.fit(texts[BLOCKS[block].text])
            names = fitted.get_feature_names_out()
            weights[block] = dict(zip(names, fitted.idf_.tolist(), strict=True))
    if not weights:
        raise InputError("No two training rows have a term in common. Train on more rows.")
    return replace(reading, weights=weights)


class TermCounter:
    """Holds the look-up tables, which are slow to make."""

    def __init__(self, terms: Terms) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

        self.terms = terms
        self._blocks = [
            (
                BLOCKS[block].text,
                CountVectorizer(vocabulary=list(weights), dtype=np.float64, **_options(block)),
                np.array(list(weights.values())),
            )
            for block, weights in terms.weights.items()
        ]

    def matrix(self, examples: Sequence[Example], *, counts: bool = False) -> Any:
        """A sparse matrix [rows, terms] of counts, or of TF-IDF with each block at length one."""
        from scipy import sparse  # Slow to import.
        from sklearn.preprocessing import normalize

        texts, blocks = _texts(self.terms, examples), []
        for text, counter, idf in self._blocks:
            matrix = counter.transform(texts[text])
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


def _options(block: str) -> dict[str, Any]:
    return {"ngram_range": BLOCKS[block].lengths, **_ANALYSERS[BLOCKS[block].unit]}
