"""A model in other processes. Each program runs apart, so that a hang would end in a time-out."""

import pickle
import subprocess
import sys

import keras_figlang
from tests.runs.test_format_2 import lay_out

PROGRAM = """
import multiprocessing, joblib, keras_figlang
models = [keras_figlang.load(name) for name in ("linear", "trees", "neural")]
texts = ["Oh great, more rain"] * 3000
def attempt(number):
    try:
        fresh = keras_figlang.load(models[number].folder)
        return models[number].predict(texts)[0] == fresh.predict(texts)[0] == expected[number]
    except keras_figlang.InputError as error:
        return "advice" if "spawn" in str(error) else error
expected = [model.predict(texts)[0] for model in models]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(attempt, range(3)))
print(joblib.Parallel(2)(joblib.delayed(m.predict)(texts[0]) for m in models) == expected)
"""


def test_a_worker_predicts_or_fails_at_once_with_advice(tmp_path, monkeypatch):
    for name in ("linear", "trees", "neural"):
        lay_out(tmp_path, name)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 200}
    result = subprocess.run([sys.executable, "-c", PROGRAM], **options)
    assert result.stdout.split() == ["True", "True", "advice", "True"], result.stderr


def test_a_pickle_keeps_the_prevalence_and_outlasts_a_change_of_directory(linear_run, monkeypatch):
    monkeypatch.chdir(linear_run.parent)
    model = keras_figlang.load(linear_run.name, prevalence=0.05)
    expected, stored = model.predict("Oh great"), pickle.dumps(model)
    monkeypatch.chdir(linear_run)
    assert pickle.loads(stored).predict("Oh great") == expected
    assert expected != keras_figlang.load(linear_run).predict("Oh great")
