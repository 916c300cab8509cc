import json
import shutil

import pytest

from keras_figlang.recipes.loading import recipe_of
from keras_figlang.runs.run import Run
from keras_figlang.runs.run_folder import RunFolder
from keras_figlang.workflows.training import Request, Training
from tests.support.tiny_encoders import write_encoder

LINEAR = ("train", "--task", "demo", "--recipe", "linear")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_different_run_takes_the_next_name_and_the_same_run_finds_its_own(figlang):
    folders = [figlang(*LINEAR, "--seed", seed).stdout.strip() for seed in (0, 1, 2, 1, 0)]
    assert folders == [f"saved_models/demo-linear{end}" for end in ("", "-2", "-3", "-2", "")]


def test_an_explicit_folder_is_refused_with_the_settings_that_differ(figlang, linear_run):
    before = snapshot(linear_run)
    result = figlang(*LINEAR, "--seed", 5, "--turns", 1, "--out", linear_run)
    assert result.returncode == 2
    assert "seed: 0 there, 5 here" in result.stderr
    assert "turns: 2 there, 1 here" in result.stderr
    assert snapshot(linear_run) == before


@pytest.mark.parametrize("out", [".", "notes.txt"])
def test_a_users_own_files_are_never_a_run_folder(figlang, tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    assert figlang(*LINEAR, "--out", out).returncode == 2
    assert snapshot(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_a_second_writer_is_refused(figlang, linear_run):
    run = Run.open(linear_run)
    with RunFolder(run.record, recipe_of(run), linear_run).hold():
        result = figlang(*LINEAR, "--out", linear_run)
    assert result.returncode == 2
    assert "Another process is training" in result.stderr


def test_a_run_from_before_a_setting_existed_is_still_the_same_run(figlang, linear_run, tmp_path):
    run = shutil.copytree(linear_run, tmp_path / "older")
    record = json.loads((run / "run.json").read_text())
    del record["settings"]["recipe"]["cleaning"]
    (run / "run.json").write_text(json.dumps(record))
    other = tmp_path / "other.json"
    other.write_text('{"kind": "linear", "turns": 2, "cleaning": "none"}')
    assert "already trained" in figlang(*LINEAR, "--out", run).stderr
    assert "cleaning: social there, none here" in figlang(*LINEAR[:-1], other, "--out", run).stderr


def test_new_weights_in_a_local_encoders_folder_make_another_run(tmp_path, monkeypatch):
    def claimed():
        request = Request(task="demo", overrides={"encoder": "encoder", "folds": 2})
        with Training(request)._run_folder.hold() as run:
            return run.folder.name

    monkeypatch.chdir(tmp_path)
    names = []
    for seed in (0, 1, 0):
        encoder = write_encoder(tmp_path / "encoder", "bert", seed)
        names.append(claimed())
        shutil.rmtree(encoder)
    assert [*names, claimed()] == ["demo-single", "demo-single-2", "demo-single", "demo-single"]


def test_a_default_name_taken_during_planning_is_passed_over(figlang, linear_run):
    run = Run.open(linear_run)
    claim = RunFolder(run.record, recipe_of(run), None)
    assert claim.folder().name == "demo-linear"
    figlang(*LINEAR, "--seed", 1)
    with claim.hold() as held:
        assert held.folder.name == "demo-linear-2"


def test_a_nested_setting_that_differs_is_named(figlang):
    assert figlang(*LINEAR, "--folds", 2, "--out", "run").returncode == 0
    assert "already trained" in figlang(*LINEAR, "--folds", 2, "--out", "run").stderr
    refused = figlang(*LINEAR, "--folds", 2, "--turns", 1, "--out", "run")
    assert "recipe.turns: 2 there, 1 here" in refused.stderr
    assert "kind: k-fold there, linear here" in figlang(*LINEAR, "--out", "run").stderr
