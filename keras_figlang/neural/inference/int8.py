"""Prediction in int8 on a CPU, through LiteRT."""

import os
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, SignatureRunner

from keras_figlang.data.examples import Example
from keras_figlang.neural.pretrained.vocabulary import load_vocabulary
from keras_figlang.neural.runtime.startup import quietly
from keras_figlang.neural.specs.records import Members, ensemble_key, views_of
from keras_figlang.neural.specs.settings import RESPONSE
from keras_figlang.neural.text.batches import model_inputs, unpadded_batches
from keras_figlang.neural.text.preprocessing import Preprocessor, TokenRow, Tokens
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.progress import progress_bar

# Each interpreter packs a copy of the weights for itself.
_MOST_INTERPRETERS = 4
# Enough to be worth a pass over the weights, and few enough for the states to stay in the cache.
_BATCH_TOKENS = 224
_ONE_TOKEN = Tokens(np.zeros(1, np.int32), np.full(1, RESPONSE, np.int32))


class Int8Ensemble:
    """A `SharedTrunkEnsemble` in its stored, converted form."""

    def __init__(self, members: Members) -> None:
        first = members[0][1]
        assert first.int8
        with open_arrays(first.int8.file) as arrays:
            content = arrays[ensemble_key(members)].tobytes()
        self._weights = [(weight, member.name) for weight, member in members]
        self._preprocessor = Preprocessor(
            load_vocabulary(first.base), first.text, views_of(members)
        )
        cores = _cores()
        self._workers = min(cores, _MOST_INTERPRETERS)
        # Rows side by side use the cores better than one row does, but a lone row has no others.
        self._shared = _Interpreters(content, self._workers, cores // self._workers)
        self._lone = _Interpreters(content, 1, self._workers) if cores > 1 else self._shared
        # LiteRT announces itself once, on standard error.
        with quietly():
            self._lone.run([dict.fromkeys(views_of(members), _ONE_TOKEN)])

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        rows = self._preprocessor.rows(examples)
        if len(rows) == 1:
            return self._outputs(self._lone, rows)
        batches = unpadded_batches(rows, _BATCH_TOKENS)
        outputs, pool = [], ThreadPoolExecutor(self._workers)
        try:
            with progress_bar("Predicting", total=len(rows), delay=5) as bar:
                work = ([rows[number] for number in numbers] for numbers in batches)
                for each in pool.map(partial(self._outputs, self._shared), work):
                    outputs.append(each)
                    bar.update(len(each))
        finally:
            pool.shutdown(cancel_futures=True)
        return np.vstack(outputs)[np.argsort(np.concatenate(batches))]

    def _outputs(self, interpreters: "_Interpreters", rows: Sequence[TokenRow]) -> np.ndarray:
        found = interpreters.run(rows)
        members = [
            weight * np.vstack([each[name] for each in found]) for weight, name in self._weights
        ]
        return np.sum(members, axis=0)


class _Interpreters:
    """Each is made when first needed, and serves one thread at a time."""

    def __init__(self, content: bytes, count: int, threads: int) -> None:
        self._content, self._threads = content, threads
        self._idle: queue.LifoQueue[SignatureRunner | None] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def run(self, rows: Sequence[TokenRow]) -> list[dict[str, np.ndarray]]:
        """Of rows that have the same lengths, in one call if the model allows."""
        runner = self._idle.get()
        try:
            if runner is None:
                interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
                runner = interpreter.get_signature_runner()
            if len(rows) > 1 and _takes_one_row(runner):
                return [runner(**model_inputs([row])) for row in rows]
            return [runner(**model_inputs(rows))]
        finally:
            self._idle.put(runner)


def _takes_one_row(runner: SignatureRunner) -> bool:
    return any(each["shape_signature"][0] == 1 for each in runner.get_input_details().values())


def _cores() -> int:
    """As many as TensorFlow is allowed."""
    return (
        tf.config.threading.get_intra_op_parallelism_threads()
        or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
        or joblib.cpu_count()
    )
