"""The order in which GPUs are set up, against a mock. No GPU is used."""

import subprocess
import sys
from unittest import mock

import pytest
import tensorflow as tf

from keras_figlang.errors import InputError
from keras_figlang.neural.runtime import startup
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.runs.execution import Execution
from tests.runs.test_format_2 import lay_out

# Notes, at each setting of memory growth, whether TensorFlow has begun to use its devices.
MOCK_GPU = """
import keras_figlang, tensorflow as tf
from tensorflow.python.eager import context
calls, listed = [], tf.config.list_physical_devices
tf.config.list_physical_devices = lambda kind=None: ["a", "b"] if kind == "GPU" else listed(kind)
tf.config.experimental.set_memory_growth = lambda gpu, on: calls.append(
    (gpu, on, context.context()._initialized)
)
"""
PREDICT = "keras_figlang.load('{run}').predict(['Oh great'])"
TRAIN = "keras_figlang.train(task='demo', encoder='{encoder}', limit=20, epochs=1, out='new')"


@pytest.mark.parametrize(
    ("run", "program"),
    [
        ("neural", f"{PREDICT}; {TRAIN}"),
        ("student", PREDICT),
        ("neural", "keras_figlang.build(encoder='{encoder}')"),
    ],
    ids=["predict-then-train", "student", "build"],
)
def test_memory_growth_is_set_once_before_any_device_is_used(encoders, tmp_path, run, program):
    lay_out(tmp_path, run)
    program = f"{MOCK_GPU}{program.format(run=run, encoder=encoders['roberta'])}\nprint(calls)"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.endswith("[('a', True, False), ('b', True, False)]\n"), result.stderr


@pytest.mark.parametrize("error", [RuntimeError("initialized"), ValueError("virtual devices")])
def test_a_program_that_has_set_up_its_gpus_is_left_alone(monkeypatch, error):
    set_growth = mock.Mock(side_effect=error)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["a"] * (kind == "GPU"))
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", set_growth)
    startup._grow_gpu_memory.cache_clear()
    assert open_devices.__wrapped__(Execution()).replicas == 1
    set_growth.assert_called_once_with("a", True)


def test_a_gpu_in_use_cannot_be_hidden(monkeypatch):
    monkeypatch.setattr(tf.config, "set_visible_devices", mock.Mock(side_effect=RuntimeError))
    with pytest.raises(InputError, match="in a new process"):
        open_devices.__wrapped__(Execution("cpu"))


def test_tensorflow_starts_without_keras_and_still_reaches_it():
    script = """
import sys
from keras_figlang.neural.runtime.startup import start_tensorflow
start_tensorflow()
import keras_figlang.neural.inference.int8, tensorflow_text
assert "keras" not in sys.modules
import keras
assert issubclass(tensorflow_text.keras.layers.ToDense, keras.Layer) and keras.optimizers.Adam()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
