"""Files in which something else looks like the rows, or like the header."""

import pytest

from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import read_posts
from keras_figlang.errors import InputError
from tests.support.files import write_csv, write_jsonl


def texts(path):
    posts, _ = read_posts(DataFile(path), ColumnChoice(Columns()))
    return [post.example.response for post in posts]


def test_a_submissions_columns_may_have_capitals(tmp_path):
    rows = [("Title", "Selftext", "label"), ("A link", "", 1), ("Rain", "Great", 0)]
    assert texts(write_csv(tmp_path / "a.csv", rows)) == ["A link", "Rain\n\nGreat"]


@pytest.mark.parametrize("more", [{}, {"matching_rules": [{"id": "1", "tag": "rain"}]}])
def test_an_envelope_is_one_row(tmp_path, more):
    rows = [{"data": {"text": text, "label": 1}, "includes": {"users": []}} | more for text in "ab"]
    assert texts(write_jsonl(tmp_path / "a.jsonl", rows)) == ["a", "b"]


def test_context_turns_are_not_taken_for_rows(tmp_path):
    row = {"id": 1, "answer": "Great", "context": [{"text": "a", "label": 0}]}
    with pytest.raises(InputError, match="--text-column"):
        texts(write_jsonl(tmp_path / "a.jsonl", [row, row]))


def test_a_first_row_that_says_tweet_is_no_header(tmp_path):
    rows = [(n, "tweet", "label", f"Oh great, more rain on day {n}") for n in range(1, 4)]
    with pytest.raises(InputError, match="--no-header"):
        texts(write_csv(tmp_path / "a.csv", rows))
