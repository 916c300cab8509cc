"""Rows from concurrent requests, predicted together on one thread."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.runs.predictor import Outputs
from keras_figlang.runs.progress import without_bars

# A batch aims at this long, so that a small request soon gets its turn beside a large one.
_BATCH_SECONDS = 0.5
_LEAST_ROWS, _MOST_ROWS = 32, 512
# The rate on short rows says little of long ones, of which a linear model reads every word.
_MOST_CHARACTERS = 100_000
# In the queue, a long conversation counts as several rows.
_ROW_CHARACTERS = 4000


class OverloadError(Exception):
    pass


def characters(row: Example) -> int:
    return len(row.response) + sum(map(len, row.context))


def _size(row: Example) -> int:
    return 1 + characters(row) // _ROW_CHARACTERS


@dataclass(eq=False)
class _Job:
    waiting: deque[Example]
    answer: asyncio.Future[np.ndarray]
    outputs: list[np.ndarray] = field(default_factory=list)


class Batcher:
    """It never waits for a batch to fill: a batch is whatever came while the last one ran."""

    def __init__(
        self, predict: Outputs, max_waiting_rows: int, on_batch: Callable[[int], None]
    ) -> None:
        self._predict, self._max_waiting_rows, self._on_batch = predict, max_waiting_rows, on_batch
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None
        self._batch_rows = _LEAST_ROWS
        self.waiting_rows = 0

    async def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """If it is cancelled, its remaining rows are never predicted."""
        if not examples:
            return self._predict([])
        size = sum(map(_size, examples))
        if self.waiting_rows and self.waiting_rows + size > self._max_waiting_rows:
            raise OverloadError
        job = _Job(deque(examples), asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.waiting_rows += size
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await job.answer
        finally:
            self.waiting_rows -= sum(map(_size, job.waiting))
            job.waiting.clear()

    async def _work(self) -> None:
        while batch := self._next_batch():
            jobs, examples = zip(*batch, strict=True)
            self._on_batch(len(batch))
            started = time.perf_counter()
            try:
                outputs = await asyncio.get_running_loop().run_in_executor(
                    self._thread, self._quietly, examples
                )
            except Exception as error:
                for job in set(jobs):
                    if not job.answer.done():
                        job.answer.set_exception(error)
                continue
            rate = len(examples) / (time.perf_counter() - started)
            self._batch_rows = int(min(max(rate * _BATCH_SECONDS, _LEAST_ROWS), _MOST_ROWS))
            for job, output in zip(jobs, outputs, strict=True):
                job.outputs.append(output)
            for job in dict.fromkeys(jobs):
                if not (job.waiting or job.answer.done()):
                    job.answer.set_result(np.stack(job.outputs))

    def _next_batch(self) -> list[tuple[_Job, Example]]:
        """A row from each request in turn."""
        batch: list[tuple[_Job, Example]] = []
        length = 0
        while self._jobs and len(batch) < self._batch_rows and length < _MOST_CHARACTERS:
            job = self._jobs.popleft()
            if job.waiting and not job.answer.done():
                batch.append((job, row := job.waiting.popleft()))
                length += characters(row)
                self.waiting_rows -= _size(row)
                self._jobs.extend([job] * bool(job.waiting))
        return batch

    def _quietly(self, examples: Sequence[Example]) -> np.ndarray:
        with without_bars():
            return self._predict(examples)
