"""Compressed, nested and headerless files, and what programs write that is not quite JSON."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from keras_figlang.data.files import compression, json_records, streams
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts, read_posts
from keras_figlang.data.targets import Classes
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.errors import InputError

TABLE = "text\nQué día, ¿no?\nMañana más\n".encode("cp1252")
ROWS = [{"id": n, "text": f"post {n}"} for n in range(30)]


def zipped(content, names=("folder/posts.csv", "__MACOSX/._posts.csv")):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": compression.zstd.compress,
    "zip": zipped,
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.json", *, no_header=False, **columns):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        source = DataFile(tmp_path / name, no_header=no_header)
        with open_posts(source, ColumnChoice(Columns(**columns))) as posts:
            return [post.example for post in posts.rows]

    return read


def texts(examples):
    return [row.response for row in examples]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_reads_as_its_content(read, suffix):
    packed = PACKERS[suffix](TABLE)
    assert texts(read(packed, f"a.csv.{suffix}")) == ["Qué día, ¿no?", "Mañana más"]
    with pytest.raises(InputError, match="damaged or cut short"):
        read(packed[:-12], f"a.csv.{suffix}")


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_file_that_unpacks_too_far_is_refused(read, monkeypatch, suffix):
    monkeypatch.setattr(compression, "FLOOR_BYTES", 10_000)
    content = b"text\n" + b"\n" * 1_000_000
    with pytest.raises(InputError, match="more than 200 times"):
        read(zipped(content, ["a"]) if suffix == "zip" else PACKERS[suffix](content))


def test_compressed_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TABLE))))
    with open_posts(DataFile(None), ColumnChoice()) as posts:
        assert len(list(posts.rows)) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(TABLE, ["a.csv", "b.csv"]), "holds 2 files"),
        (gzip.compress(gzip.compress(TABLE)), "not text. Unpack it"),
        (gzip.compress(b"a".ljust(257, b"\0") + b"ustar  \0"), "an archive"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (json.dumps({"train": ROWS, "test": ROWS}), "both 'train' and 'test'"),
        (json.dumps({"data": [{"words": "a"}]}), "Its columns: 'words'"),
        (("text\n" + "Отличная погода\n" * 9).encode() + b"it\x92s", "line 11 is the first"),
    ],
    ids=range(7),
)
def test_a_refusal_says_what_the_file_is(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_character_cut_by_the_end_of_the_sample_does_not_hide_utf_8(read):
    for padding in ("", "a"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(streams, "HEAD_BYTES", 100)
            assert texts(read(f"text\n{padding}{'é' * 70_000}", "a.csv")) == [
                padding + "é" * 70_000
            ]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("limit", [200, 1_000_000])
@pytest.mark.parametrize(
    "document",
    [
        ROWS,
        {"meta": {"count": 30}, "tags": [{"a": 1}], "data": ROWS, "next": "x"},
        {str(row["id"]): row for row in ROWS},
        [{"tweet": row} for row in ROWS],
    ],
)
def test_a_document_reads_alike_whether_or_not_it_outgrows_a_row(
    read, monkeypatch, document, limit, indent
):
    monkeypatch.setattr(json_records, "MAX_ROW_CHARACTERS", limit)
    monkeypatch.setattr(json_records, "_PIECE_CHARACTERS", 20)
    found = read(json.dumps(document, indent=indent))
    assert [{"id": row.id, "text": row.response} for row in found] == ROWS


@pytest.mark.parametrize("form", ["[%s]", "%s", "var posts = [\n%s\n];\n"])
def test_what_programs_write_into_json(read, form):
    row = r'{"id": 12345678901234567890123, "text": "a\ud83d b\ude00 \ud83d\ude02", "context": NaN}'
    (found,) = read(form % row)
    assert (found.id, found.response, found.context) == (12345678901234567890123, "a b 😂", ())


def test_joined_documents_may_each_have_a_byte_order_mark(read):
    halves = (json.dumps(rows, indent=1).encode("utf-8-sig") for rows in (ROWS[:9], ROWS[9:]))
    assert read(b"".join(halves)) == read(json.dumps(ROWS))


def test_pages_and_indented_objects_may_follow_one_another(read):
    pages = "\n".join(json.dumps({"data": ROWS[n : n + 10], "meta": {}}) for n in (0, 10, 20))
    indented = "\n".join(json.dumps(row, indent=1) for row in ROWS)
    assert read(pages) == read(indented) == read(json.dumps(ROWS))


def test_a_path_goes_through_lists_and_parquets_structs(read, tmp_path):
    rows = [{"post": {"words": "c"}, "turns": [{"text": "a"}, {"text": "b"}]}]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    for content, name in ((json.dumps(rows[0]), "a.jsonl"), (None, "a.parquet")):
        (found,) = read(content, name, text="post.words", context="turns.text")
        assert (found.response, found.context) == ("c", ("a", "b"))
        with pytest.raises(InputError, match=r"no column 'post\.wrods'.*'post\.words'"):
            read(content, name, text="post.wrods")


def test_a_submissions_selftext_is_part_of_its_text(read):
    rows = [
        {"id": "a", "title": "Rain", "selftext": "Again"},
        {"id": "b", "title": "Fog", "selftext": "[removed]"},
        {"id": "c", "parent_id": "t3_a", "body": "Lovely"},
    ]
    assert texts(read(json.dumps(rows[:2]))) == ["Rain\n\nAgain", "Fog"]
    assert read(json.dumps(rows))[2].context == ("Rain\n\nAgain",)
    assert texts(read("title,selftext,body\nRain,Again,\n,,a", "a.csv")) == ["Rain\n\nAgain", "a"]
    assert texts(read(json.dumps(rows[:1]), text="title")) == ["Rain"]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ('1;"a; b"\n0;c, d\n', "2", ["a; b", "c, d"]),
        ("a,1\n1,2\n", "1", ["a", "1"]),
        ("Oh, good\nno\n", None, ["Oh, good", "no"]),
    ],
)
def test_files_without_a_header(read, content, column, expected):
    assert texts(read(content, "a.txt", no_header=True, text=column)) == expected


def test_a_sheet_without_a_header_and_with_a_gap(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["text"], ["a"], [None], ["b"], [None]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert texts(read(None, "a.xlsx")) == ["a", "", "b"]
    assert texts(read(None, "a.xlsx", no_header=True)) == ["text", "a", "", "b"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", 'id\ttext\n1\t"a ""b"""\n2\t"c"\n3\t5" d\n', ['a "b"', "c", '5" d']),
        ("a.tsv", 'id\ttext\n1\t"a\nb"\n2\t"c"\n', ["a\nb", "c"]),
        ("a.csv", "text,n\r\na\rb,1\r\n", ["a\rb"]),
        ("a.csv", 'text,n\r"a\nb",1\rc,2\r', ["a\nb", "c"]),
        ("a.csv", "sep=,\ntext\na\n  \nb\n", ["a", "b"]),
        ("a.csv", "```csv\ntext\na\n```\n", ["a"]),
        ("a.csv", "My posts\n\ntext\na\n", ["a"]),
    ],
)
def test_quotes_line_ends_and_titles(read, name, content, expected):
    assert texts(read(content, name)) == expected


def test_a_post_with_commas_is_not_taken_for_the_header(read):
    with pytest.raises(InputError, match="no text column"):
        read("Feedback\nGood\nNice, review, thanks\nBad\n", "a.csv")


def test_a_run_that_knew_a_class_by_its_number_still_reads_it(tmp_path):
    features = {"label": {"names": ["sarcastic", "plain"], "_type": "ClassLabel"}}
    table = pyarrow.table({"text": ["a", "b", "c"], "label": [0, 1, -1]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
    source = DataFile(tmp_path / "a.parquet")
    posts, _ = read_posts(source, ColumnChoice())
    assert [post.label for post in posts] == ["sarcastic", "plain", None]
    task = OwnTask.of(source, ColumnChoice(), None, Classes(names=("0", "1")))
    assert [row.label for row in task.examples] == ["0", "1", None]
