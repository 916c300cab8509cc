"""Counts and TF-IDF of a conversation's terms."""

import itertools
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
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


@dataclass(frozen=True)
class TermCounts:
    """For each block, a sparse matrix [rows, terms] and its terms' IDF."""

    blocks: Sequence[tuple[Any, np.ndarray]]

    def raw(self) -> Any:
        return _side_by_side(counts for counts, _ in self.blocks)

    def tf_idf(self) -> Any:
        """Each block has length one."""
        from sklearn.preprocessing import normalize  # Slow to import.

        def weighted(counts: Any, idf: np.ndarray) -> Any:
            matrix = counts.copy()
            matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
            return normalize(matrix, copy=False)

        return _side_by_side(itertools.starmap(weighted, self.blocks))


def fit_terms(
    reading: Terms, examples: Sequence[Example], blocks: Iterable[str], most: int | None
) -> tuple[Terms, TermCounts]:
    """`reading`, with the terms that two or more examples have: at `most` that many a block."""
    from sklearn.feature_extraction.text import TfidfTransformer  # Slow to import.

    texts, weights, counted = _texts(reading, examples), {}, []
    for block in blocks:
        # scikit-learn refuses a block without terms, as when no context is read.
        with suppress(ValueError):
            vectorizer = _vectorizer(block, min_df=2, max_features=most)
            counts = vectorizer.fit_transform(texts[BLOCKS[block].text])
            counts.sort_indices()
            idf = TfidfTransformer().fit(counts).idf_
            names = vectorizer.get_feature_names_out()
            weights[block] = dict(zip(names, idf.tolist(), strict=True))
            counted.append((counts, idf))
    if not weights:
        raise InputError("No two training rows have a term in common. Train on more rows.")
    return replace(reading, weights=weights), TermCounts(counted)


class TermCounter:
    """Holds the look-up tables, which are slow to make."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._blocks = [
            (
                BLOCKS[block].text,
                _vectorizer(block, vocabulary=list(weights)),
                np.array(list(weights.values())),
            )
            for block, weights in terms.weights.items()
        ]

    def count(self, examples: Sequence[Example]) -> TermCounts:
        texts = _texts(self.terms, examples)
        return TermCounts([(each.transform(texts[text]), idf) for text, each, idf in self._blocks])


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


def _vectorizer(block: str, **options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    options |= _ANALYSERS[BLOCKS[block].unit]
    return CountVectorizer(ngram_range=BLOCKS[block].lengths, dtype=np.float64, **options)


def _side_by_side(matrices: Iterable[Any]) -> Any:
    from scipy import sparse  # Slow to import.

    return sparse.csr_matrix(sparse.hstack(list(matrices)))
