"""One table, saved in every way, reads the same."""

import io
import json
import sys

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from keras_figlang.data.examples import Example
from keras_figlang.data.files import json_records, workbooks
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts, read_posts
from keras_figlang.errors import InputError
from tests.support.files import write_csv, write_jsonl

HEADER = ["id", "text", "context", "label"]
ROWS = [
    ["1234567890123456789", '¡Qué día, "niño"; sí!\nOtra línea', "Está lloviendo", "sí"],
    ["007", "NA", "", "no"],
    ["a", "null", "[deleted]", ""],
    ["b", "007", '["first", "second"]', "no"],
    ["c", "=)", "['first', \"it's\"]", "no"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CONTEXTS = [("Está lloviendo",), (), ("[deleted]",), ("first", "second"), ("first", "it's")]
EXPECTED = [
    (Example(row[0], row[1], context), row[3] or None)
    for row, context in zip(ROWS, CONTEXTS, strict=True)
]
UNTIDY = [[" ID", "Text ", "CONTEXT", "Label", ""], *ROWS[:2], [], ["", " ", "", ""], *ROWS[2:]]


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


def write_keyed(path):
    keyed = {row["id"]: {name: row[name] for name in HEADER[1:]} for row in RECORDS}
    path.write_text(json.dumps(keyed, indent=1))


SAVED = {
    "clean.csv": lambda path: write_csv(path, [HEADER, *ROWS]),
    "bom.CSV": lambda path: write_csv(path, UNTIDY, encoding="utf-8-sig"),
    "spain.csv": lambda path: write_csv(
        path, UNTIDY, above="Tuits, 2024;;;\r\n;;;\r\n", encoding="cp1252", delimiter=";"
    ),
    "unicode.txt": lambda path: write_csv(path, UNTIDY, encoding="utf-16", delimiter="\t"),
    "joined.tsv": lambda path: write_csv(
        path, [HEADER, ROWS[0], HEADER, *ROWS[1:]], delimiter="\t"
    ),
    "lines.jsonl": lambda path: write_jsonl(path, RECORDS),
    "lines.json": lambda path: write_jsonl(path, [{"user": {"a": 1}} | row for row in RECORDS]),
    "list.json": lambda path: path.write_text(json.dumps(RECORDS), "utf-16"),
    "keyed.json": write_keyed,
    "table.parquet": lambda path: parquet.write_table(
        pyarrow.Table.from_pylist([*RECORDS, {}]), path, row_group_size=2
    ),
    "book.xlsx": lambda path: write_xlsx(path, [["Exported posts"], [], *UNTIDY]),
}


def read(path, **columns):
    posts, _ = read_posts(DataFile(path), ColumnChoice(Columns(**columns)))
    return [(post.example, post.label) for post in posts]


def examples(path, **options):
    with open_posts(DataFile(path, **options), ColumnChoice()) as posts:
        return [post.example for post in posts.rows]


@pytest.fixture
def file(tmp_path):
    def write(content, name="posts.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_alike(tmp_path, monkeypatch, name):
    SAVED[name](tmp_path / name)
    assert read(tmp_path / name) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe((tmp_path / name).read_bytes())))
    if name.endswith(("xlsx", "parquet")):
        with pytest.raises(InputError, match="through a pipe"):
            read(None)
    else:
        assert read(None) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("offset", [0, 1])
def test_an_accent_far_into_a_file_is_read_rightly(file, encoding, offset):
    texts = ["a" * (70_000 + offset), "é" * 70_000, "año"]
    path = file("\n".join(["text", *texts]).encode(encoding))
    assert [row.response for row in examples(path)] == texts


def test_mixed_encodings_are_refused_and_one_can_be_named(file):
    path = file(("text\né\n" + "a\n" * 40_000).encode() + "é".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        examples(path)
    assert examples(file("text\nżółć".encode("cp1250")), encoding="cp1250")[0].response == "żółć"


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", '[deleted]\n\n"Nice", post\r\nid,x', ["[deleted]", '"Nice", post', "id,x"]),
        ("a.txt", "Nice, post\nThanks\n", ["Nice, post", "Thanks"]),
        ("a.csv", 'Text\nwell, post\n\n"a\nb"\n', ["well, post", "a\nb"]),
        ("a.tsv", 'id\ttext\n1\t"Great" he said\n2\tb', ['"Great" he said', "b"]),
        ("a.tsv", 'id\ttext\n1\t"So\n2\tb\n3\t6 ft 2"\n4\t"d', ['"So', "b", '6 ft 2"', '"d']),
        ("a.csv", "text,kind,verdict\nOh great,comment,sarcastic\nb,post,no", ["Oh great", "b"]),
        ("a.csv", 'text,"two\nlines"\na,b\n\ufefftext,"two\nlines"\nc,d', ["a", "c"]),
        ("a.csv", "Export, May, 2024\ntext,label,notes\na,b,c", ["a"]),
        ("a.txt", 'Title\ntext,author\n"a\nb",Ana\nc,Luis', ["a\nb", "c"]),
        ("a.txt", "Yes, sure\nNo, never\nOh, great", ["Yes, sure", "No, never", "Oh, great"]),
        ("a.json", '[{"tweet": {"full_text": "a b", "text": "a"}}]', ["a b"]),
        ("a.json", '["one", "two"]', ["one", "two"]),
        ("a.json", '{\n "text": 5\n}', ["5"]),
    ],
)
def test_texts_without_much_around_them(file, name, content, texts):
    assert [row.response for row in examples(file(content, name))] == texts


LIKE_BAD_JSON = ['a": NaN, b', ": NaN", "\\ud83d", "😂", "];", "}\ufeff{"]


@given(
    st.lists(st.text(min_size=1) | st.sampled_from(LIKE_BAD_JSON), min_size=1, max_size=5),
    st.integers(1, 40),
    st.sampled_from([None, 1]),
)
def test_json_reads_alike_wherever_its_window_ends(texts, window, indent):
    records = [{"text": text, "n": [-1.5e10, None, True, 10**22]} for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_PIECE_CHARACTERS", window)
        found = json_records.json_records(
            io.StringIO(json.dumps(records, indent=indent)), "a", ColumnChoice().used
        )
        assert [record.cells for record in found] == records


def test_a_workbooks_numbers_read_as_they_show(tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "text"], [7, 12], [8, "a_x000D_\nb"]]:
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert examples(tmp_path / "a.xlsx") == [Example("007", "12"), Example(8, "a\r\nb")]


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    write_xlsx(tmp_path / "a.xlsx", UNTIDY)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Export, May\nwho;words;label\na;b;c", "no text column. Its columns: 'who', 'wo"),
        (
            "a.csv",
            "id,type,raw\n1,comment,a\n2,post,b",
            "no text column. Its columns: 'id', 'type'",
        ),
        ("a.txt", "id\twords\n1\ta\n2\tb", "no text column. Its columns: 'id', 'words'"),
        ("a.json", '{"text": {"0": "a"}, "label": {"0": 1}}', 'orient="records"'),
        ("a.csv", "text,verdict\na,b", "no label column. Its columns: 'text', 'verdict'"),
        ("a.csv", "body,comment,label\na,b,c", "'body', 'comment' could be the text"),
        ("a.csv", "text,text,label\na,b,c", "'text', 'text' could be the text"),
        ("a.csv", "text,label\na,b,c", "line 2: more cells"),
        ("a.csv", 'text,label\n"a,b\nc,d', "line 2: not valid CSV"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n" + "a" * 1_000_001, "line 2: a row may hold at most"),
        ("a.csv", 'text,label\n"' + "a\n" * 600_000, "line 2: .*a row may hold at most"),
        ("a.jsonl", '{"text": "' + "a" * 3_000_000, "line 1: a row may hold at most"),
        ("a.jsonl", '{"text": "a", "b": ' + "[" * 70 + "]" * 70 + "}", "limit is 64 levels"),
        ("a.json", '[{"text": "a"},\n' + "[" * 900_000, "line 2: too deeply nested"),
        ("a.json", '[{"text": "a"}\n{"text": "b"}]', "line 2: not valid JSON"),
        ("a.json", '[{"text": "a"},', "not valid JSON"),
        (
            "a.jsonl",
            json.dumps({"text": "a", "label": 1, "context": ["b"] * 1001}),
            "1,000 context",
        ),
        ("a.xlsx", b"PK\x03\x04 cut", "damaged"),
        ("a.parquet", b"PAR1\x15 cut", "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_a_refusal_names_its_cause(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content, name))


def test_given_columns_beat_usual_names_and_must_exist(file):
    path = file("text,Mi Texto,response,context\na,b,c,d")
    found = read(path, text="mi texto", label="response", context="none")
    assert found == [(Example(1, "b"), "c")]
    with pytest.raises(InputError, match=r"no column 'ref'\. Its columns: 'text'"):
        read(path, label="response", id="ref")


@pytest.mark.parametrize("parent", ["parent_id", "Parent"])
def test_context_is_rebuilt_from_parents_in_any_order(file, parent, caplog):
    rows = ["c,t1_b,third,1", "t3_a,,first,", "b,t3_a,second,0", "7,8.0,x,", "8,7,y,", "e,z,lost,"]
    found = read(file("\n".join([f"id,{parent},body,label", *rows])))
    contexts = [("first", "second"), (), ("first",), ("y",), ("x",), ()]
    assert [row.context for row, _ in found] == contexts
    assert [label for _, label in found[:3]] == ["1", None, "0"]
    assert "1 rows reply to a post that is not in" in caplog.text


@pytest.mark.parametrize(("more", "context"), [("", ()), ("a,,title,", ("title",))])
def test_a_comment_is_not_taken_for_the_submission_with_its_id(file, more, context):
    rows = ["id,parent_id,body,label", "b,t3_a,reply,1", "a,t3_z,elsewhere,0", "c,t1_a,x,1", more]
    found = [row.context for row, _ in read(file("\n".join(rows)))]
    assert (found[0], found[2]) == (context, ("elsewhere",))


def test_a_parent_column_of_texts_is_context(file):
    assert read(file("id,parent,text,label\n1,Rain again,a,1"))[0][0].context == ("Rain again",)


def test_a_parent_that_could_be_either_of_two_posts_is_refused(file):
    with pytest.raises(InputError, match="line 4: different posts have the id '1E\\+18'"):
        read(file("id,parent_id,text,label\n1E+18,,a,1\n1E+18,,b,0\n3,1E+18,c,1"))


def test_a_json_row_without_a_label_does_not_take_another_field_for_it(tmp_path):
    rows = [{"text": "a", "label": 0, "rating": 5}, {"text": "b", "rating": 1}]
    assert [label for _, label in read(write_jsonl(tmp_path / "a.jsonl", rows))] == [0, None]


@pytest.mark.parametrize(
    ("cell", "turns"),
    [("['a, b' \"it's\"\n 'c']", ("a, b", "it's", "c")), ("[2019]", ("[2019]",)), ("[]", ())],
)
def test_a_list_in_a_cell(tmp_path, cell, turns):
    assert (
        examples(write_csv(tmp_path / "a.csv", [["text", "context"], ["a", cell]]))[0].context
        == turns
    )


def test_a_title_heads_its_thread_and_a_position_is_no_id(tmp_path):
    rows = [
        {"body": "no id"},
        {"id": 1, "title": "Rain"},
        {"id": 2, "parent_id": "t3_1", "body": "a"},
    ]
    assert examples(write_jsonl(tmp_path / "a.jsonl", rows))[2].context == ("Rain",)
