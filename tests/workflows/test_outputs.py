"""No command overwrites what it reads, or what a run needs."""

import os
import shutil
import sys

import pytest

from keras_figlang.data.tasks.built_in import TASKS
from tests.support.files import write_jsonl

TEST_FILE = "sarcasm_detection_shared_task_reddit_testing.jsonl"


@pytest.fixture
def run(figlang, tmp_path):
    rows = [{"text": row.response, "label": row.label} for row in TASKS["demo"].read("train")]
    write_jsonl(tmp_path / "train.jsonl", rows[:300])
    write_jsonl(tmp_path / "new.jsonl", rows[300:])
    write_jsonl(tmp_path / TEST_FILE, rows[300:])
    assert figlang("train", "--data", "train.jsonl", "--recipe", "linear", "--out", "run").stdout
    return tmp_path / "run"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_output_replaces_an_input_or_a_file_of_a_run(
    figlang, run, linear_run, tmp_path, monkeypatch
):
    shutil.copytree(linear_run, tmp_path / "other")
    os.link("train.jsonl", "linked.jsonl")
    before = snapshot(tmp_path)
    with (tmp_path / "new.jsonl").open() as behind:
        monkeypatch.setattr(sys, "stdin", behind)
        for command in [
            "predict run --output new.jsonl",
            "predict run new.jsonl --output train.jsonl",
            "predict run new.jsonl --output linked.jsonl",
            "predict run new.jsonl --output run/run.json",
            "predict run new.jsonl --output other/model/stage.json",
            "evaluate run --data - --report new.jsonl",
            "evaluate run --report run/row_hashes.npz",
            "evaluate other --answer a.txt --report ./a.txt",
            f"evaluate other --task reddit --data-dir . --answer {TEST_FILE}",
        ]:
            result = figlang(*command.split())
            assert result.returncode == 2, command
            assert "Name another" in result.stderr or "cannot hold both" in result.stderr, command
    assert snapshot(tmp_path) == before


def test_the_training_file_is_safe_after_its_folder_has_moved(figlang, run, tmp_path):
    (tmp_path / "moved").mkdir()
    (tmp_path / "train.jsonl").rename(tmp_path / "moved/train.jsonl")
    result = figlang("predict", "run", "new.jsonl", "--output", "moved/train.jsonl")
    assert result.returncode == 2 and "was trained with" in result.stderr


@pytest.mark.parametrize("file", ["calibration/stage.json", "row_hashes.npz", "held_out.npz"])
def test_a_run_with_another_damaged_file_is_not_already_trained(figlang, run, file):
    (run / file).write_text("")
    result = figlang("train", "--data", "train.jsonl", "--recipe", "linear", "--out", "run")
    assert result.returncode == 2 and f"{file} is missing or damaged" in result.stderr


def test_device_flags_need_a_network(figlang):
    result = figlang("train", "--task", "demo", "--recipe", "linear", "--strategy", "tpu")
    assert result.returncode == 2 and "trains no network" in result.stderr


def test_the_report_lies_beside_the_run_which_quotes_no_post(figlang, run, tmp_path, monkeypatch):
    monkeypatch.chdir(run)
    assert figlang("evaluate", ".").returncode == 0
    assert (tmp_path / "run.report.html").exists() and not list(run.rglob("*.html"))
    posts = [row.response.encode() for row in TASKS["demo"].read("train")]
    assert not any(post in content for content in snapshot(run).values() for post in posts)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:99], lambda data: data[:300] + data[:299:-1], None]
)
def test_a_run_with_damaged_weights_is_not_already_trained(figlang, run, damage):
    weights = run / "model/fitted/weights.npz"
    weights.write_bytes(damage(weights.read_bytes())) if damage else weights.unlink()
    result = figlang("train", "--data", "train.jsonl", "--recipe", "linear", "--out", "run")
    assert result.returncode == 2 and "weights.npz is missing or damaged" in result.stderr
    assert "already trained" not in result.stderr
