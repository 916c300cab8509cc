import json
import shutil

import pytest


@pytest.fixture
def run(linear_run, tmp_path):
    return shutil.copytree(linear_run, tmp_path / "copy")


def test_a_newer_format_asks_for_an_upgrade(figlang, run):
    record = json.loads((run / "run.json").read_text())
    assert record["format_version"] == 3
    (run / "run.json").write_text(json.dumps(record | {"format_version": 4}))
    assert "Upgrade keras_figlang" in figlang("predict", run, "--text", "a").stderr


@pytest.mark.parametrize(
    "file",
    [
        "run.json",
        "model/stage.json",
        "model/weights.npz",
        "model/features.json",
        "calibration/stage.json",
    ],
)
def test_a_damaged_file_is_named(figlang, run, file):
    (run / file).write_bytes((run / file).read_bytes()[:10])
    result = figlang("predict", run, "--text", "a")
    assert result.returncode == 2
    assert f"{run / file} is missing or damaged" in result.stderr


def test_an_unfinished_run_says_how_to_go_on(figlang, run):
    (run / "model/stage.json").unlink()
    assert "Run its command again" in figlang("evaluate", run).stderr
