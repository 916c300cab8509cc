import json

import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import ColumnChoice
from keras_figlang.data.reading.conversations import open_posts, read_conversations
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError

TARGET = TASKS["demo"].target
LINE = (
    '{"id": "007", "response": "Qué día más bonito", "context": ["Está lloviendo"], '
    '"label": "NOT_SARCASM"}'
)
EXPECTED = Example("007", "Qué día más bonito", ("Está lloviendo",), "NOT_SARCASM")


@pytest.fixture
def read(tmp_path):
    def read(content, target=TARGET):
        path = tmp_path / "rows.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if target:
            return read_conversations(path, target)
        with open_posts(DataFile(path), ColumnChoice()) as posts:
            return [post.example for post in posts.rows]

    return read


@pytest.mark.parametrize(
    "content",
    [
        LINE.encode("utf-8-sig"),
        LINE.encode("utf-16"),
        LINE.encode("cp1252"),
        f"\r\n{LINE}\r\n  \r\n",
        f"{LINE}\r",
        LINE.replace('"response"', '"Text"').replace('"label"', '" LABEL"'),
        LINE.replace("NOT_SARCASM", " not sarcasm"),
        LINE.replace('["Está lloviendo"]', '"Está lloviendo"'),
        LINE.replace('"Está lloviendo"', 'null, "", "Está lloviendo"'),
        LINE.replace("bonito", r"bonito\ud83d"),
    ],
)
def test_files_as_people_save_them_read_alike(read, content):
    assert read(content) == [EXPECTED]


def test_a_line_separator_inside_a_text_is_not_a_new_row(read):
    assert read('{"text": "a\u2028b"}', target=None) == [Example(1, "a\u2028b")]


def test_rows_without_ids_are_numbered_whatever_the_blank_lines(read):
    rows = read('{"text": "a"}\n\n{"text": "b"}\n{"text": "c", "id": 1234567890123456789}', None)
    assert [row.id for row in rows] == [1, 2, 1234567890123456789]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"response": "cut', "not valid JSON"),
        ("[1, 2]", "not an object"),
        ("[" * 100_000, "too deeply nested"),
        ('{"response": [5]}', '"response" must be a text'),
        ('{"response": "a", "context": [["b"]]}', '"context" must be'),
        ('{"response": "a", "id": []}', '"id" must be'),
        ('{"response": "a"}', 'no "label"'),
        ('{"response": "a", "label": "IRONY"}', "unknown label 'IRONY'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named_with_its_file_and_number(read, line, message):
    with pytest.raises(InputError, match=rf"rows\.jsonl, line 3: .*{message}"):
        read(f"{LINE}\n\n{line}\n")


def test_an_empty_file_is_refused(read):
    with pytest.raises(InputError, match="no rows"):
        read("")


@pytest.mark.parametrize(
    "text", ["😂😂😂 🙃", "é", "¡¡¡ñ!!! ¿¿¿ ™©®", "“ ” … — 💕 ’", "naïve ÀÉ ß ¯\\_(ツ)_/¯"]
)
def test_a_short_messy_utf_8_file_is_not_taken_for_another_encoding(read, text):
    line = json.dumps({"text": text}, ensure_ascii=False)
    assert read(line, target=None) == [Example(1, text)]
