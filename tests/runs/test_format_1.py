"""Runs and recipe files of format 1 must open, and predict the same, in every later release.

`format_1.json` holds such runs' text files, and their arrays' names and shapes; the arrays are
drawn from a seed here. Never regenerate it: add a migration instead.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from keras_figlang.recipes.loading import choose_recipe
from tests.support.files import write_jsonl

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text("utf-8"))


def lay_out(folder, run):
    (folder / "model").mkdir(parents=True)
    for name, content in run["files"].items():
        (folder / name).write_text(json.dumps(content))
    arrays = {
        name: np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.7, shape)
        for name, shape in run["arrays"].items()
    }
    np.savez(folder / "model/weights.npz", **arrays)
    return folder


@pytest.mark.parametrize("name", STORED["runs"])
def test_a_stored_run_predicts_as_it_did(figlang, tmp_path, name):
    run = lay_out(tmp_path / "run", STORED["runs"][name])
    result = figlang("predict", run, write_jsonl(tmp_path / "rows.jsonl", STORED["rows"]))
    found = [json.loads(line)["probabilities"]["SARCASM"] for line in result.stdout.splitlines()]
    assert found == pytest.approx(STORED["runs"][name]["sarcasm"], abs=1e-5)


@pytest.mark.parametrize("kind", STORED["recipe_defaults"])
def test_what_a_recipe_file_leaves_out_keeps_its_value(tmp_path, kind):
    (tmp_path / "recipe.json").write_text(json.dumps({"kind": kind}))
    recipe = choose_recipe(str(tmp_path / "recipe.json"), "demo", {})
    assert recipe.model_dump().items() >= STORED["recipe_defaults"][kind].items()
