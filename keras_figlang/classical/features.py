"""TF-IDF features of a conversation, storable as JSON."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keras_figlang.data.cleaning import Rule, cleaner
from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.runs.interfaces import CountOrAll

# The text that each block of columns reads, and its terms.
_WORDS = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
_BLOCKS: dict[str, tuple[str, dict[str, Any]]] = {
    "response_words": ("response", _WORDS),
    "response_characters": ("response", {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    "context_words": ("context", _WORDS),
}


@dataclass(frozen=True)
class TfIdf:
    turns: CountOrAll
    rules: Sequence[Rule]
    # For each block, its terms in column order with their inverse document frequencies.
    weights: dict[str, dict[str, float]]

    @classmethod
    def fit(
        cls, examples: Sequence[Example], *, turns: CountOrAll, rules: Sequence[Rule]
    ) -> "TfIdf":
        texts = cls(turns, rules, {})._texts(examples)
        weights = {}
        for block, (text, _) in _BLOCKS.items():
            # scikit-learn refuses a block without terms, as when no context is read.
            with suppress(ValueError):
                fitted = _vectorizer(block, min_df=2).fit(texts[text])
                terms = fitted.get_feature_names_out()
                weights[block] = dict(zip(terms, fitted.idf_.tolist(), strict=True))
        if not weights:
            raise InputError("No two training rows have a term in common. Train on more rows.")
        return cls(turns, rules, weights)

    def transform(self, examples: Sequence[Example]) -> Any:
        """A sparse matrix shaped [rows, terms]."""
        from scipy import sparse  # Slow to import.

        texts = self._texts(examples)
        blocks = []
        for block, weights in self.weights.items():
            vectorizer = _vectorizer(block, vocabulary=list(weights))
            vectorizer.idf_ = np.array(list(weights.values()))
            blocks.append(vectorizer.transform(texts[_BLOCKS[block][0]]))
        return sparse.hstack(blocks, format="csr")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def _texts(self, examples: Sequence[Example]) -> dict[str, list[str]]:
        clean = cleaner(self.rules)

        def context(example: Example) -> str:
            newest_first = filter(None, map(clean, reversed(example.context)))
            count = None if self.turns == "all" else self.turns
            return " ".join(itertools.islice(newest_first, count))

        return {
            "response": [clean(example.response) for example in examples],
            "context": [context(example) for example in examples],
        }


def _vectorizer(block: str, **options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # Slow to import.

    return TfidfVectorizer(sublinear_tf=True, **_BLOCKS[block][1], **options)
