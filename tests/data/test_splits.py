from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_figlang.data.examples import Example
from keras_figlang.data.splits import folds, stratified_sample, threads, validation_rows
from keras_figlang.errors import InputError

SORTED_BY_LABEL = [Example(n, f"reply {n}", (f"post {n}",), "ab"[n >= 150]) for n in range(200)]


def split_by_thread(examples, seed):
    held_out = validation_rows(examples, seed=seed)
    return [[row for n, row in enumerate(examples) if (n in held_out) == side] for side in (0, 1)]


def texts(examples):
    return {text for example in examples for text in (example.response, *example.context)}


@given(
    st.lists(st.lists(st.integers(0, 400), min_size=1, max_size=3), max_size=100),
    st.integers(0, 99),
)
def test_no_text_is_on_both_sides(conversations, seed):
    tangled = [
        Example(
            f"t{n}", f"text {turns[-1]}", tuple(f"text {turn}" for turn in turns[:-1]), "ab"[n % 2]
        )
        for n, turns in enumerate(conversations)
    ]
    examples = tangled + SORTED_BY_LABEL[140:160]
    train, validation = split_by_thread(examples, seed=seed)
    assert validation
    assert not texts(train) & texts(validation)
    assert Counter(train + validation) == Counter(examples)


def test_copies_siblings_and_descendants_are_one_thread():
    examples = [
        Example(0, "@USER Oh , GREAT ! <URL>", ("first post",)),
        Example(1, "oh great", ("second post",)),
        Example(2, "a sibling", ("second post",)),
        Example(3, "a descendant", ("a sibling",)),
        Example(4, "unrelated", ("third post",)),
    ]
    assert threads(examples) == [[0, 1, 2, 3], [4]]


def test_a_tenth_of_each_label_is_held_out_by_seed():
    _, validation = split_by_thread(SORTED_BY_LABEL, seed=0)
    assert Counter(example.label for example in validation) == {"a": 15, "b": 5}
    assert validation == split_by_thread(SORTED_BY_LABEL, seed=0)[1]
    assert validation != split_by_thread(SORTED_BY_LABEL, seed=1)[1]


def test_replies_to_one_post_are_split_by_their_own_text_with_a_warning(caplog):
    replies = [Example(n, f"reply {n // 2}", ("one post",), "ab"[n // 20]) for n in range(40)]
    train, validation = split_by_thread(replies, seed=0)
    assert len(validation) == 4 and "share threads" in caplog.text
    assert not {row.response for row in train} & {row.response for row in validation}


def test_copies_of_one_text_cannot_be_split():
    with pytest.raises(InputError, match="too alike"):
        validation_rows([Example(n, "same", label="ab"[n % 2]) for n in range(40)], seed=0)


def test_a_sample_keeps_the_labels_shares():
    sample = stratified_sample(SORTED_BY_LABEL, 40, seed=0)
    assert Counter(example.label for example in sample) == {"a": 30, "b": 10}
    assert sample != stratified_sample(SORTED_BY_LABEL, 40, seed=1)
    assert stratified_sample(SORTED_BY_LABEL, 999, seed=0) == SORTED_BY_LABEL


def test_folds_keep_threads_whole_and_labels_even():
    twice = SORTED_BY_LABEL * 2
    fold_of = folds(twice, 5, seed=0)
    assert (fold_of[:200] == fold_of[200:]).all()
    counts = Counter(zip(fold_of.tolist(), (row.label for row in twice), strict=True))
    assert counts == {(fold, label): n for fold in range(5) for label, n in [("a", 60), ("b", 20)]}


@pytest.mark.parametrize("label", [lambda n: n / 7, lambda n: frozenset({"ab"[n % 2], f"{n % 5}"})])
def test_a_tenth_is_held_out_of_scores_and_label_sets(label):
    assert (
        len(validation_rows([Example(n, f"{n}", (), label(n)) for n in range(200)], seed=0)) == 20
    )
