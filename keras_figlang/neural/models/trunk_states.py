"""The frozen trunk's output, computed once for each text and kept on disk."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_figlang.neural.models.storage import weights_digest
from keras_figlang.neural.specs.settings import PADDING, NetworkSettings
from keras_figlang.neural.text.batches import INFERENCE_ROWS, pad
from keras_figlang.neural.text.preprocessing import Tokens
from keras_figlang.runs.arrays import cached_outputs
from keras_figlang.runs.progress import progress_bar
from keras_figlang.runs.state_cache import CHECKSUM_BYTES, StateCache

log = logging.getLogger(__name__)

# Raise this when the trunk's arithmetic or the entries' layout changes.
_ENTRY_VERSION = 2


class TrunkStates:
    def __init__(self, trunk: keras.Model, settings: NetworkSettings) -> None:
        self.width = settings.state_width
        weights = weights_digest(trunk.weights, settings)
        self._prefix = f"{_ENTRY_VERSION} {weights} {trunk.compute_dtype}".encode()
        self._cache = StateCache()
        integers = tf.TensorSpec([None, None], tf.int32)
        self._run = tf.function(
            lambda ids, roles: tf.saturate_cast(trunk([ids, roles]), tf.float16),
            input_signature=[integers, integers],
            autograph=False,
        )

    def __call__(self, texts: Sequence[Tokens]) -> list[np.ndarray]:
        """Each text's states [tokens, width] in half precision."""
        stored = [self._cache.get(self._key(text)) for text in texts]
        missing = [text for text, entry in zip(texts, stored, strict=True) if entry is None]
        computed = iter(self._compute(missing)[0] if missing else [])
        return [
            next(computed)
            if entry is None
            else np.frombuffer(entry, np.float16).reshape(-1, self.width)
            for entry in stored
        ]

    def fill(self, texts: Iterable[Tokens], scratch: Path | None = None) -> None:
        """Cache all of `texts` that the size limit allows; the rest are computed on each use.

        A resumed pass must cut the same batches, to round as an unbroken one. With `scratch` they
        are cut from the texts that the first attempt lacked, and otherwise from all.
        """
        by_key = {self._key(text): text for text in texts}
        keys = sorted(by_key, key=lambda key: (len(by_key[key].ids), key))
        missing = {key for key in keys if key not in self._cache}
        tokens = sum(len(by_key[key].ids) for key in missing)
        self._cache.make_room(2 * self.width * tokens + CHECKSUM_BYTES * len(missing), keep=by_key)
        if not missing:
            return
        if scratch:
            lacked = cached_outputs(scratch / "missing.npz", lambda: np.array(list(missing), "S"))
            wanted = missing.union(lacked.astype(str))
            keys = [key for key in keys if key in wanted]
        with progress_bar("Frozen layers", total=tokens, unit="token") as bar:
            for start in range(0, len(keys), INFERENCE_ROWS):
                batch = keys[start : start + INFERENCE_ROWS]
                if missing.isdisjoint(batch):
                    continue
                if not self._compute([by_key[key] for key in batch])[1]:
                    log.warning(
                        "The cache at %s is full or read-only, so training will be slower. Free "
                        "some disk space or raise FIGLANG_CACHE_GB.",
                        self._cache.folder,
                    )
                    return
                bar.update(sum(len(by_key[key].ids) for key in missing.intersection(batch)))

    def _compute(self, texts: Sequence[Tokens]) -> tuple[list[np.ndarray], bool]:
        """The states, and whether the cache took them all."""
        ids, roles = zip(*texts, strict=True)
        padded = self._run(pad(ids, 0), pad(roles, PADDING)).numpy()
        states = [row[: len(text.ids)] for row, text in zip(padded, texts, strict=True)]
        # A paused run may rely on an entry's exact rounding, so none is replaced.
        stored = [
            key in self._cache or self._cache.put(key, row.tobytes())
            for key, row in zip(map(self._key, texts), states, strict=True)
        ]
        return states, all(stored)

    def _key(self, text: Tokens) -> str:
        return hashlib.sha256(self._prefix + text.ids.tobytes() + text.roles.tobytes()).hexdigest()
