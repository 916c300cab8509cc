import json

import pytest

from tests.support.files import write_jsonl


def test_a_file_gives_one_row_for_each_in_order(figlang, linear_run, tmp_path):
    rows = [
        {"id": "z", "text": "Oh great, more rain"},
        {"text": " "},
        {"id": 7, "response": "Thanks"},
    ]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    printed = figlang("predict", linear_run, path).stdout
    first, empty, last = map(json.loads, printed.splitlines())
    assert [first["id"], empty["id"], last["id"]] == ["z", 2, 7]
    assert (empty["label"], empty["error"]) == (None, "empty text")
    assert sum(first["probabilities"].values()) == pytest.approx(1)
    assert json.loads(figlang("predict", linear_run, "--text", "Thanks").stdout) == last | {"id": 1}
    figlang("predict", linear_run, "--output", "out.jsonl", path)
    assert (tmp_path / "out.jsonl").read_text() == printed


def test_a_file_of_empty_texts_is_all_marked(figlang, linear_run, tmp_path):
    result = figlang("predict", linear_run, write_jsonl(tmp_path / "rows.jsonl", [{"text": ""}]))
    assert json.loads(result.stdout)["error"] == "empty text"


@pytest.mark.parametrize("name", ["rows.jsonl", "run.json"])
def test_the_output_never_replaces_the_input_or_the_run(figlang, linear_run, tmp_path, name):
    path = write_jsonl(tmp_path / "rows.jsonl", [{"text": "a"}])
    output = path if name == path.name else linear_run / name
    before = output.read_bytes()
    assert figlang("predict", linear_run, path, "--output", output).returncode == 2
    assert output.read_bytes() == before


def test_a_replaced_output_stays_private(figlang, linear_run, tmp_path):
    (tmp_path / "out.jsonl").touch(mode=0o600)
    assert figlang("predict", linear_run, "--text", "a", "--output", "out.jsonl").returncode == 0
    assert (tmp_path / "out.jsonl").stat().st_mode & 0o777 == 0o600
