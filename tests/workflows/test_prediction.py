import csv
import io
import json
import os
import sys
import threading

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from pyarrow import parquet

from keras_figlang.cli.main import main
from keras_figlang.runs.predictor import Predictor
from keras_figlang.workflows import prediction, result_files
from keras_figlang.workflows.journal import open_journal
from tests.support.files import printed_rows, write_csv, write_jsonl
from tests.support.processes import run_figlang

ROWS = [{"id": number, "text": f"Oh great, {number} more"} for number in range(50)]


@pytest.fixture
def predicted(monkeypatch):
    """The sizes of the chunks that the model is given. Chunks are of ten rows."""
    sizes, predict = [], Predictor.predict
    monkeypatch.setattr(prediction, "_CHUNK_ROWS", 10)
    monkeypatch.setattr(
        Predictor, "predict", lambda self, rows: sizes.append(len(rows)) or predict(self, rows)
    )
    return sizes


def stop_after_three_chunks(figlang, *arguments):
    results, calls = prediction.predict_posts, iter(range(3))

    def stopping(*given):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return results(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prediction, "predict_posts", stopping)
        assert figlang(*arguments).returncode == 130


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_a_stopped_job_resumes_with_each_row_once(figlang, linear_run, tmp_path, predicted, kind):
    command = ["predict", linear_run, write_jsonl(tmp_path / "in.jsonl", ROWS), "--output"]
    output = tmp_path / f"out.{kind}"
    output.write_text("earlier")
    stop_after_three_chunks(figlang, *command, output)
    assert output.read_text() == "earlier"
    assert "30 rows were predicted before" in figlang(*command, output).stderr
    assert predicted == [10] * 5
    figlang(*command, f"whole.{kind}")
    assert output.read_bytes() == (tmp_path / f"whole.{kind}").read_bytes()
    assert len(list(tmp_path.iterdir())) == 3


def test_a_killed_job_resumes(figlang, linear_run, tmp_path, predicted):
    command = ["predict", linear_run, write_jsonl(tmp_path / "in.jsonl", ROWS)]
    kill = (
        "import os\nfrom keras_figlang.workflows import prediction as p\n"
        "p._CHUNK_ROWS, results = 10, p.predict_posts\n"
        "p.predict_posts = lambda *a: os._exit(9) if a[1][0].example.id == 20 else results(*a)"
    )
    assert run_figlang(*command, "--output", tmp_path / "out", before=kill).returncode == 9
    assert figlang(*command, "--output", "out").returncode == 0 and predicted == [10] * 3
    assert (tmp_path / "out").read_text() == figlang(*command).stdout


@pytest.mark.parametrize(
    ("rows", "flags"), [([{"text": "new"}, *ROWS[1:15]], []), (ROWS, ["--prevalence", 0.1])]
)
def test_nothing_is_kept_of_other_rows_or_settings(
    figlang, linear_run, tmp_path, predicted, rows, flags
):
    command = ["predict", linear_run, write_jsonl(tmp_path / "in.jsonl", ROWS)]
    stop_after_three_chunks(figlang, *command, "--output", "out")
    write_jsonl(tmp_path / "in.jsonl", rows)
    figlang(*command, *flags, "--output", "out")
    assert (tmp_path / "out").read_text() == figlang(*command, *flags).stdout


def test_a_second_job_on_one_output_and_a_strangers_file_are_left_alone(
    figlang, linear_run, tmp_path
):
    command = ["predict", linear_run, "--text", "a", "--output", "out"]
    with open_journal(tmp_path / "out"):
        assert "Another process" in figlang(*command).stderr
    (tmp_path / "out.progress").write_text("my notes " * 50)
    assert figlang(*command).returncode == 2
    assert (tmp_path / "out.progress").read_text() == "my notes " * 50


def test_results_flow_before_the_input_ends(figlang, linear_run, monkeypatch):
    lines = b'{"text": "Oh great"}\n' * 20_000 + b"not JSON"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
    result = figlang("predict", linear_run)
    assert result.returncode == 2 and "standard input, line 20001" in result.stderr
    assert result.stdout.count("\n") == 20_000 // 512 * 512


def test_rows_that_cannot_be_scored_are_marked_in_place(figlang, linear_run, tmp_path):
    rows = [{"text": "a"}, {"text": ["b"]}, {"other": 1}, {"id": "d", "text": "d", "context": {}}]
    result = figlang("predict", linear_run, write_jsonl(tmp_path / "in.jsonl", rows))
    found = [(row["id"], bool(row["label"]), "error" in row) for row in printed_rows(result)]
    assert found == [(1, True, False), (2, False, True), (3, False, True), ("d", False, True)]
    assert "3 of 4 rows could not be scored" in result.stderr


def test_tables_hold_the_same_results_and_no_formula(figlang, linear_run, tmp_path):
    ids = ["=1+1", "+1", "-2+3", "@A1", "a\rb", "007", "1234567890123456789"]
    rows = [["id", "text"], *([each, "Thanks"] for each in ids), ["", ""], ["last", ""]]
    command = ["predict", linear_run, write_csv(tmp_path / "in.csv", rows)]
    expected = printed_rows(figlang(*command))
    figlang(*command, "--output", "out.csv")
    figlang(*command, "--output", "out.parquet")
    with (tmp_path / "out.csv").open(newline="") as file:
        sheet = list(csv.DictReader(file))
    table = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert [row["id"] for row in sheet] == [*(f"'{each}" for each in ids[:4]), *ids[4:], "last"]
    assert [row["id"] for row in table] == [*ids, "last"]
    for rows in (sheet, table):
        assert rows[0]["label"] == expected[0]["label"] and rows[-1]["error"] == "empty text"
        assert float(rows[0]["probability_SARCASM"]) == expected[0]["probabilities"]["SARCASM"]


def test_a_workbook_and_a_json_list_hold_the_same_results(figlang, linear_run, tmp_path):
    ids = ["=1+1", "#N/A", "007", 1234567890123456789, 7, "a\x01_x0041_"]
    command = [
        "predict",
        linear_run,
        write_jsonl(tmp_path / "in.jsonl", [{"id": each, "text": "Thanks"} for each in ids]),
    ]
    expected = printed_rows(figlang(*command))
    figlang(*command, "--output", "o.json")
    figlang(*command, "--output", "o.XLSX")
    assert json.loads((tmp_path / "o.json").read_text()) == expected
    _, *rows = openpyxl.load_workbook(tmp_path / "o.XLSX").active.rows
    assert [row[0].data_type for row in rows] == list("ssssns")
    assert [unescape(str(row[0].value)) for row in rows] == list(map(str, ids))
    assert rows[0][3].value == expected[0]["probabilities"]["SARCASM"]


def test_an_output_that_cannot_be_written_is_refused(
    figlang, linear_run, tmp_path, monkeypatch, predicted
):
    command = ["predict", linear_run, write_jsonl(tmp_path / "in.jsonl", ROWS), "--output"]
    for name in ("o.html", "o.csv.gz"):
        assert "End its name in" in figlang(*command, name).stderr
    assert figlang(*command, "o.txt", "--output-format", "csv").returncode == 0
    monkeypatch.setattr(result_files, "MAX_SHEET_ROWS", 25)
    assert "at most 25 results" in figlang(*command, "o.xlsx").stderr
    (tmp_path / "o.xlsx.progress").rename("o.csv.progress")
    assert "20 rows were predicted before" in figlang(*command, "o.csv").stderr


@pytest.fixture
def pipe(monkeypatch):
    """The end to write to of a real pipe, which is standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as source, os.fdopen(writing, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        yield sink


@pytest.mark.parametrize(
    ("first", "line"),
    [(b"", b'{"text": "Oh great"}\n'), (b"text,by\r\n", b"Oh great,a\r\n\r\n"), (b"", b"Hi\n")],
)
def test_rows_that_trickle_in_are_answered_one_by_one(linear_run, pipe, monkeypatch, first, line):
    flushed, failsafe = [], threading.Timer(60, pipe.close)

    class Reader(io.BytesIO):
        """Sends the next row only once it has the answer to the last."""

        def flush(self):
            if not pipe.closed and (count := self.getvalue().count(b"\n")) not in (0, *flushed):
                flushed.append(count)
                pipe.write(line) if len(flushed) < 3 else pipe.close()

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Reader()))
    pipe.write(first + line)
    failsafe.start()
    assert main(["predict", str(linear_run)]) == 0
    failsafe.cancel()
    assert flushed == [1, 2, 3]


def test_rows_that_have_come_already_go_in_full_batches(figlang, linear_run, pipe, predicted):
    pipe.write(b'{"text": "Oh great"}\n' * 25)
    closing = threading.Timer(1, pipe.close)
    closing.start()
    assert figlang("predict", linear_run).returncode == 0 and predicted == [10, 10, 5]
    closing.join()
