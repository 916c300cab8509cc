import json

import pytest

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.runs.run import Run
from tests.support.files import write_jsonl


def test_the_report(figlang, linear_run):
    report = figlang("evaluate", linear_run).stdout
    for part in (
        "Macro precision",
        "Macro recall",
        "95% interval",
        "Confusion",
        "33.33",
        "not a benchmark",
    ):
        assert part in report


def test_a_written_answer_file_scores_as_its_run(figlang, linear_run):
    direct = figlang("evaluate", linear_run, "--answer", "answer.txt", "--json").stdout
    assert (
        figlang("evaluate", "--task", "demo", "--predictions", "answer.txt", "--json").stdout
        == direct
    )
    assert json.loads(direct)["rows"] == 80


def test_known_answers_get_their_score_and_the_papers(figlang, tmp_path):
    labels = ["SARCASM", "SARCASM", "SARCASM", "NOT_SARCASM"]
    rows = [{"id": f"r{n}", "response": "a", "label": label} for n, label in enumerate(labels)]
    write_jsonl(tmp_path / "sarcasm_detection_shared_task_reddit_testing.jsonl", rows)
    (tmp_path / "a.txt").write_text("r0,SARCASM\nr1,SARCASM\nr2,NOT_SARCASM\nr3,NOT_SARCASM\n")
    result = figlang(
        "evaluate", "--task", "reddit", "--data-dir", ".", "--predictions", "a.txt", "--json"
    )
    report = json.loads(result.stdout)
    assert report["metrics"]["macro_f1"] == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert report["confusion"] == [[1, 0], [1, 2]]
    assert report["paper"]["macro_f1"] == 0.6911


def test_the_validation_split_is_the_runs_own(figlang, linear_run, tmp_path):
    examples = TASKS["demo"].read("train")
    held_out = [examples[row] for row in Run.open(linear_run).record.validation_rows]
    rows = [{"text": row.response, "context": row.context, "label": row.label} for row in held_out]
    reports = [
        json.loads(figlang("evaluate", linear_run, "--json", *flags).stdout)
        for flags in (
            ["--split", "validation"],
            ["--data", write_jsonl(tmp_path / "v.jsonl", rows)],
        )
    ]
    assert reports[0]["rows"] == 36
    assert reports[0]["metrics"] == reports[1]["metrics"]
