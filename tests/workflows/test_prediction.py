import csv
import io
import sys

import pytest
from pyarrow import parquet

from keras_figlang.runs.predictor import Predictor
from keras_figlang.workflows import prediction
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
    results, calls = prediction._results, iter(range(3))

    def stopping(*given):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return results(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prediction, "_results", stopping)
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
        "p._CHUNK_ROWS, results = 10, p._results\n"
        "p._results = lambda m, rows: os._exit(9) if rows[0].example.id == 20 else results(m, rows)"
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
