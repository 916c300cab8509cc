import sqlite3

import pytest

from keras_figlang.data.files.sources import DataFile, Rows
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.errors import InputError
from tests.support.files import write_jsonl


def contexts(rows, **columns):
    source = Rows(rows) if isinstance(rows, list) else DataFile(rows)
    with open_posts(source, ColumnChoice(Columns(**columns))) as posts:
        return [post.example.context for post in posts.rows]


def test_work_grows_in_step_with_rows_that_share_a_parent(monkeypatch):
    """An export may repeat the parent beside each reply."""
    steps, connect = [], sqlite3.connect

    def counting(name):
        database = connect(name)
        database.set_progress_handler(lambda: steps.append(1), 100)
        return database

    def work(count):
        steps.clear()
        replies = [{"id": n, "parent_id": "t3_a", "text": "b"} for n in range(count)]
        assert contexts([{"id": "a", "text": "a"}] * count + replies)[-1] == ("a",)
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    assert 0 < work(800) < 5 * work(200)


def test_a_first_reply_far_into_a_stream_is_not_read_without_its_context(tmp_path):
    rows = [{"id": n, "text": f"a{n}"} for n in range(600)] + [
        {"id": "r", "text": "b", "parent_id": 5}
    ]
    assert contexts(rows)[-1] == ("a5",)
    rows = write_jsonl(tmp_path / "a.jsonl", rows)
    with pytest.raises(InputError, match=r"line 601 is a reply.* --parent-column parent_id"):
        contexts(rows)
    assert contexts(rows, parent="parent_id")[-1] == ("a5",)
    assert contexts(rows, parent="none")[-1] == ()


def test_row_numbers_and_a_threads_id_are_not_the_ids_of_parents():
    cells = [(1, "p", "a", "p"), (2, "p", "b", "p"), (3, "p", "c", "a")]
    names = ("id", "post_id", "comment_id", "parent_id")
    rows = [dict(zip(names, row, strict=True), text=row[2]) for row in cells]
    assert contexts(rows) == [(), (), ("a",)]
