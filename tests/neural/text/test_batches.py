import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_figlang.neural.text.batches import shuffled_batches, tight_batches
from keras_figlang.neural.text.preprocessing import Tokens


def rows_of(lengths):
    return [{view: Tokens(np.ones(n), np.ones(n)) for view, n in enumerate(row)} for row in lengths]


@given(st.integers(1, 300), st.integers(1, 5), st.integers(1, 2))
def test_an_epoch_has_every_row_once_in_the_fewest_batches(count, size, views):
    random = np.random.default_rng(0)
    batches = shuffled_batches(rows_of(random.integers(1, 50, (count, views))), size, random)
    assert sorted(np.concatenate(batches)) == list(range(count))
    assert len(batches) == -(-count // size)


def test_both_views_need_little_padding():
    random = np.random.default_rng(0)
    lengths = random.integers(5, [120, 40], (2048, 2))
    padded = sum(
        len(batch) * lengths[batch].max(axis=0)
        for batch in shuffled_batches(rows_of(lengths), 16, random)
    )
    assert all(padded < 1.15 * lengths.sum(axis=0))


def test_a_few_rows_of_unlike_lengths_are_predicted_with_little_padding():
    lengths = np.random.default_rng(0).integers(5, 128, (32, 1))
    batches = list(tight_batches(rows_of(lengths)))
    assert sorted(np.concatenate(batches)) == list(range(32)) and len(batches) < 12
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.15 * lengths.sum()
