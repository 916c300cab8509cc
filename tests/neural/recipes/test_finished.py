import pytest

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from tests.support.saved_models import serve

DEMO = TASKS["demo"]


@pytest.mark.parametrize("settings", [{}, {"kind": "convolution"}, {"kind": "adapt", "recipe": {}}])
def test_a_finished_stage_needs_no_encoder(tmp_path, settings):
    stage, rows = Stage(tmp_path, tmp_path / "logs"), DEMO.read("test")
    stage.finish({})
    recipe = choose_recipe(settings, DEMO, {"encoder": str(tmp_path / "gone")})
    recipe.fit(TrainingData(DEMO.target, rows, rows, 0), stage, Execution())
    assert [path.name for path in tmp_path.iterdir()] == ["stage.json"]


def test_a_damaged_export_is_written_again(figlang, tmp_path):
    (tmp_path / "recipe.json").write_text('{"kind": "convolution", "epochs": 1}')
    command = ["train", "--task", "demo", "--recipe", "recipe.json", "--limit", 30, "--out", "run"]
    assert figlang(*command).returncode == 0
    assert "damaged" not in figlang(*command).stderr
    (tmp_path / "run/saved_model/saved_model.pb").write_bytes(b"cut")
    assert "will be written again" in figlang(*command).stderr
    assert len(serve(tmp_path / "run/saved_model", DEMO.read("test")[:2])[0]["label"]) == 2
