"""Which unlabelled rows would teach a model most: uncertain ones, and not many of a kind."""

import warnings
from collections.abc import Sequence

import numpy as np

from keras_figlang.data.targets import Classes, Score
from keras_figlang.runs.calibration import MARGIN
from keras_figlang.runs.predictor import Predictor

# Each row is picked from about this many of the most uncertain.
_CANDIDATES = 5
_DIMENSIONS, _CHARACTERS = 64, 1000


def margins(predictor: Predictor, outputs: np.ndarray) -> np.ndarray:
    """Each row's distance from another decision, in log odds. A score has none."""
    if isinstance(predictor.target, Score):
        return np.zeros(len(outputs))
    inside, thresholds = (
        each.astype(float).clip(MARGIN, 1 - MARGIN) for each in (outputs, predictor.thresholds)
    )
    if isinstance(predictor.target, Classes):
        second, first = np.sort(np.log(inside / thresholds), axis=1)[:, -2:].T
        return first - second
    return np.abs(np.log(inside / (1 - inside) * (1 - thresholds) / thresholds)).min(axis=1)


def uncertain_and_varied(
    texts: Sequence[str], margins: np.ndarray, count: int, seed: int
) -> list[int]:
    """Row numbers: the most uncertain of each cluster of uncertain rows."""
    shuffled = np.random.default_rng(seed).permutation(len(texts))
    candidates = shuffled[np.argsort(margins[shuffled], kind="stable")][: _CANDIDATES * count]
    if len(candidates) <= count:
        return candidates.tolist()
    clusters = _clusters([texts[number][:_CHARACTERS] for number in candidates], count, seed)
    is_first = np.zeros(len(candidates), bool)
    is_first[np.unique(clusters, return_index=True)[1]] = True
    # Should any cluster be empty, the most uncertain of the rest make up the number.
    return candidates[np.sort(np.argsort(~is_first, kind="stable")[:count])].tolist()


def _clusters(texts: Sequence[str], count: int, seed: int) -> np.ndarray:
    # Slow to import.
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    terms = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True
    ).fit_transform(texts)
    with warnings.catch_warnings(action="ignore"):
        vectors = TruncatedSVD(min(_DIMENSIONS, *terms.shape), random_state=seed).fit_transform(
            terms
        )
        return KMeans(count, n_init=1, random_state=seed).fit_predict(normalize(vectors))
