import pytest

from keras_figlang.data.copies import repeats, row_hashes
from keras_figlang.data.examples import Example
from keras_figlang.data.splits import apart_from, threads

LONG = "Nothing beats waiting two hours for a train that is then cancelled at the last minute"


@pytest.mark.parametrize(
    "copy",
    [
        f"RT @fan: {LONG}",
        f"rt @José_2 RT @fan: {LONG} https://t.co/x",
        f"RT @fan: {LONG[:60]}…",
        f"RT @fan: {LONG[:60]}… https://t.co/x",
        f"{LONG[:60]}… https://t.co/x",
        f"RT <user>: {LONG}",
        f"RT {LONG} pic.twitter.com/x",
        f"“{LONG.upper()}” via @fan",
        f"@ann {LONG} &amp;",
    ],
)
def test_a_retweet_is_a_copy_of_its_original(copy):
    original, retweet = Example(0, LONG, ("a parent",)), Example(1, copy)
    other = Example(2, "Nothing beats tea")
    assert threads([original, retweet, other]) == [[0, 1], [2]]
    for known, new in ((original, retweet), (retweet, original)):
        assert repeats([new, other], row_hashes([known])).tolist() == [True, False]
        assert apart_from([known], [new, other]) == [other]


def test_texts_that_only_open_alike_are_not_copies():
    rows = [Example(n, f"{LONG} on day {n}") for n in range(2)]
    assert threads(rows) == [[0], [1]] and not repeats(rows[:1], row_hashes(rows[1:])).any()


def test_accents_and_unspaced_scripts():
    texts = ["café ya", "cafe\u0301 ya", "https://t.co/x真棒", "https://t.co/y真差", "🙃", "🙂"]
    assert threads([Example(0, text) for text in texts]) == [[0, 1], [2], [3], [4], [5]]


@pytest.mark.parametrize(
    "mark", ["[deleted]", "[removed]", "[ Removed by Reddit ]", "@USER <URL>", "https://t.co/x", ""]
)
def test_a_placeholder_joins_no_thread(mark):
    rows = [Example(0, "one", (mark,)), Example(1, "two", (mark,)), Example(2, mark)]
    assert threads(rows) == [[0], [1], [2]]
    assert apart_from(rows[:1], rows[1:]) == rows[1:]


def test_a_short_reply_is_another_row_under_another_parent():
    known = row_hashes([Example(0, "Great!", ("old", "It rains"))])
    rows = [Example(0, "great", turns) for turns in (("it rains",), (), ("We won",))]
    assert repeats(rows, known).tolist() == [True, True, False]
