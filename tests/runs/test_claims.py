import pytest

from keras_figlang.runs.claims import claim
from keras_figlang.runs.run import Run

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
    assert "turns: 0 there, 1 here" in result.stderr
    assert snapshot(linear_run) == before


@pytest.mark.parametrize("out", [".", "notes.txt"])
def test_a_users_own_files_are_never_a_run_folder(figlang, tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    assert figlang(*LINEAR, "--out", out).returncode == 2
    assert snapshot(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_a_second_writer_is_refused(figlang, linear_run):
    with claim(linear_run, Run.open(linear_run).record):
        result = figlang(*LINEAR, "--out", linear_run)
    assert result.returncode == 2
    assert "Another process is training" in result.stderr
