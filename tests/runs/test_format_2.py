"""Runs of format 2 must open, and predict the same, in every later release.

Commit 5a21df8 trained them on `format_2/posts.jsonl` with a tiny encoder. Its weights were then
replaced by draws from a seed, which are made again here, and it predicted `new_posts.jsonl`. Never
regenerate them: add a migration.
"""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import keras_figlang
from keras_figlang.runs.run import Run
from tests.support.files import printed_rows

FROZEN = Path(__file__).with_name("format_2")
FINISHED = ["linear", "neural", "siamese_or", "ensemble", "student", "label_set", "score", "trees"]


def lay_out(folder, name):
    """Writes the run `name` and its training file into `folder`, and returns its description."""
    text = (FROZEN / f"{name}.json").read_text("utf-8")
    stored = json.loads(text.replace("<folder>", str(folder)))
    shutil.copy(FROZEN / "posts.jsonl", folder)
    for file in [*stored["files"], *stored["arrays"]]:
        (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
    for file, content in stored["files"].items():
        (folder / name / file).write_text(json.dumps(content) if "json" in file else content)
    for file, entries in stored["arrays"].items():
        arrays = {key: array(f"{file}/{key}", **entry) for key, entry in entries.items()}
        np.savez(folder / name / file, **arrays)
    return stored


def array(name, dtype=None, shape=None, values=None, text=None):
    if text is not None:
        return np.frombuffer(text.encode(), np.uint8)
    if shape is not None:
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.3, shape)
    return np.array(values, dtype)


@pytest.mark.parametrize("name", FINISHED)
def test_a_stored_run_predicts_and_scores_as_it_did(tmp_path, name):
    stored = lay_out(tmp_path, name)
    model = keras_figlang.load(tmp_path / name)
    posts = map(json.loads, (FROZEN / "new_posts.jsonl").read_text().splitlines())
    assert model.predict(posts) == [
        {key: pytest.approx(value, abs=1e-5) for key, value in row.items()}
        for row in stored["predictions"]
    ]
    validation = model.evaluate(split="validation")["metrics"]
    assert validation == pytest.approx(stored["validation_metrics"], abs=1e-5)


@pytest.mark.parametrize("name", sorted(set(FINISHED) - {"student"}))
def test_a_stored_teacher_keeps_the_digest_that_its_students_hold(tmp_path, name):
    assert lay_out(tmp_path, name)["digest"] == Run.open(tmp_path / name).digest()


def test_an_interrupted_run_keeps_its_finished_stages_and_its_folds(figlang, tmp_path, encoders):
    stored = lay_out(tmp_path, "interrupted")
    shutil.copytree(encoders["bert"], tmp_path / "encoder")
    recipe = tmp_path / "recipe.json"
    recipe.write_text(json.dumps(stored["files"]["run.json"]["settings"]["recipe"]))
    finished = [file for file in stored["arrays"] if "scratch" not in file]
    before = [(tmp_path / "interrupted" / file).read_bytes() for file in finished]
    result = figlang("train", "--data", "posts.jsonl", "--recipe", recipe, "--out", "interrupted")
    assert result.returncode == 0, result.stderr
    assert before == [(tmp_path / "interrupted" / file).read_bytes() for file in finished]
    with np.load(tmp_path / "interrupted/model/fitted/out_of_fold.npz") as arrays:
        assert arrays["folds"].tolist() == stored["folds"]
    assert len(printed_rows(figlang("predict", "interrupted", FROZEN / "new_posts.jsonl"))) == 3
