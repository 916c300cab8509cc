import asyncio

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.serving.batching import Batcher


def rows(numbers):
    return [Example(number, "text") for number in numbers]


def batcher(batches):
    def predict(examples):
        batches.append([row.id for row in examples])
        return np.array([[row.id] for row in examples])

    return Batcher(predict, 5000, lambda size: None)


def test_requests_share_batches_and_a_large_one_does_not_keep_a_small_one_waiting():
    batches, wanted = [], [range(1000), [2000], [3000, 3001]]

    async def main():
        shared = batcher(batches)
        return await asyncio.gather(*(shared.outputs(rows(each)) for each in wanted)), shared

    answers, shared = asyncio.run(main())
    assert [answer[:, 0].tolist() for answer in answers] == list(map(list, wanted))
    assert {0, 2000, 3000, 3001} <= set(batches[0]) and len(batches) > 1
    assert shared.waiting_rows == 0


def test_the_rows_of_a_client_that_has_gone_are_not_predicted():
    batches = []

    async def main():
        shared = batcher(batches)
        gone = asyncio.ensure_future(shared.outputs(rows(range(1000))))
        while not batches:
            await asyncio.sleep(0)
        gone.cancel()
        await shared.outputs(rows([2000]))
        return shared

    assert asyncio.run(main()).waiting_rows == 0
    assert not any(999 in batch for batch in batches) and 2000 in batches[-1]
