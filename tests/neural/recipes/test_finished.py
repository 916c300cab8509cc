import pytest

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage

DEMO = TASKS["demo"]


@pytest.mark.parametrize("settings", [{}, {"kind": "convolution"}, {"kind": "adapt", "recipe": {}}])
def test_a_finished_stage_needs_no_encoder(tmp_path, settings):
    stage, rows = Stage(tmp_path, tmp_path / "logs"), DEMO.read("test")
    stage.finish({})
    recipe = choose_recipe(settings, DEMO, {"encoder": str(tmp_path / "gone")})
    recipe.fit(TrainingData(DEMO.target, rows, rows, 0), stage, Execution())
    assert [path.name for path in tmp_path.iterdir()] == ["stage.json"]
