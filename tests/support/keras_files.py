"""`.keras` files, loaded by a new process that has only imported our layers."""

import os
import pickle
import subprocess
import sys

_RUN = """
import pickle, sys
import keras_figlang.layers, keras, tensorflow as tf
results = []
for path, inputs in pickle.load(sys.stdin.buffer):
    model = keras.saving.load_model(path)
    outputs = model({name: tf.constant(values) for name, values in inputs.items()})
    results.append(tf.nest.map_structure(lambda each: each.numpy(), outputs))
pickle.dump(results, sys.stdout.buffer)
"""


def run_elsewhere(calls, empty_folder):
    """The outputs for each pair of a file and its inputs. The process has no cache, and no hub."""
    caches = dict.fromkeys(["FIGLANG_CACHE_DIR", "HF_HOME"], str(empty_folder))
    result = subprocess.run(
        [sys.executable, "-c", _RUN],
        input=pickle.dumps(list(calls)),
        capture_output=True,
        env=os.environ | caches | {"HF_HUB_OFFLINE": "1"},
    )
    assert result.returncode == 0, result.stderr.decode()
    return pickle.loads(result.stdout)
