"""Every way of spreading a batch ends with the weights that one device gets."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_figlang.errors import InputError
from keras_figlang.neural.runtime import devices as devices_module
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.runs.execution import Execution
from tests.support.faults import at_call
from tests.support.files import weights_of
from tests.support.processes import finish, run_figlang, start_figlang
from tests.support.tiny_encoders import write_encoder

TWO_CPUS = """
import keras_figlang.neural, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """36 training rows in batches of 7: they divide unevenly, and the last has one row."""
    root = tmp_path_factory.mktemp("devices")
    recipe = {
        "encoder": str(write_encoder(root / "encoder", "roberta", dropout=0.0)),
        "train_layers": 1,
        "head_dropout": 0,
        "batch_size": 7,
        "learning_rate": 0.003,
        "weight_decay": 0.1,
    }
    (root / "recipe.json").write_text(json.dumps(recipe))
    flags = ["--limit", 40, "--precision", "float32", "--recipe", root / "recipe.json"]
    return ["train", "--task", "demo", *flags]


@pytest.fixture(scope="module")
def one_device(command, tmp_path_factory):
    run = tmp_path_factory.mktemp("one") / "run"
    result = run_figlang(*command, "--strategy", "cpu", "--out", run)
    assert result.returncode == 0, result.stderr
    norms = (
        EventAccumulator(str(run / "logs"), {"tensors": 0}).Reload().Tensors("train/gradient_norm")
    )
    assert max(tf.make_ndarray(event.tensor_proto) for event in norms) > 1, "nothing was clipped"
    return run


def assert_same_training(run, reference):
    found, expected = weights_of(run), weights_of(reference)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-5, err_msg=name)
    histories = [
        json.loads((r / "model/stage.json").read_text())["training"]["history"]
        for r in (run, reference)
    ]
    for epoch, expected_epoch in zip(*histories, strict=True):
        assert epoch == pytest.approx(expected_epoch, abs=1e-5)


def test_mirrored_with_accumulation(command, one_device, tmp_path):
    result = run_figlang(
        *command, "--strategy", "mirrored", "--accumulate", 3, "--out", tmp_path, before=TWO_CPUS
    )
    assert result.returncode == 0, result.stderr
    assert "2 CPU, mirrored" in result.stderr
    assert_same_training(tmp_path, one_device)


MASKS = """
import keras, numpy as np
from keras_figlang.neural.runtime.devices import open_devices
from keras_figlang.neural.training.steps import Batch, Steps
from keras_figlang.runs.execution import Execution

devices = open_devices(Execution("mirrored", precision="float32"))
with devices.building():
    layers = [keras.layers.Dropout(0.5, seed=1), keras.layers.Dense(1, use_bias=False)]
    model = keras.Sequential([keras.Input([1000]), *layers])
steps = Steps(model, lambda labels, logits: logits[:, 0], [1.0], devices, accumulate={parts})
rows = Batch(np.ones([2 * {parts}, 1000], "float32"), *np.ones([2, 2 * {parts}], "float32"))
steps.train(steps.distribute(tf.data.Dataset.from_tensors(rows)), rate=0.0, step=0)
kernel, seed, mean, square = map(devices.strategy.experimental_local_results, steps.state)
assert np.array_equal(*seed)
print(np.mean(mean[0].numpy() == 0))
"""


@pytest.mark.parametrize("parts", [1, 2])
def test_replicas_draw_different_dropout_masks(parts):
    """An input gets no gradient only if every row drops it, and each row has a mask of its own."""
    program = TWO_CPUS + MASKS.format(parts=parts)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == pytest.approx(0.25**parts, abs=0.04)


def test_two_replicas_resume_exactly_with_dropout(encoders, tmp_path):
    flags = ["--encoder", encoders["roberta"], "--train-layers", 1, "--strategy", "mirrored"]
    command = ["train", "--task", "demo", "--limit", 40, *flags, "--out"]
    fault = at_call("neural.training.steps", "Steps.train", 1, signal.SIGINT)
    assert run_figlang(*command, tmp_path / "a", before=TWO_CPUS + fault).returncode == 130
    assert "Resuming at" in run_figlang(*command, tmp_path / "a", before=TWO_CPUS).stderr
    assert run_figlang(*command, tmp_path / "b", before=TWO_CPUS).returncode == 0
    np.testing.assert_equal(weights_of(tmp_path / "a"), weights_of(tmp_path / "b"))


def run_cluster(root, *workers):
    """Each worker is its arguments and the Python to run first. Each has a folder of its own."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in workers]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    processes = []
    for index, (arguments, before) in enumerate(workers):
        (root / str(index)).mkdir(exist_ok=True)
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        options = {"cwd": root / str(index), "env": os.environ | {"TF_CONFIG": config}}
        processes.append(start_figlang(*arguments, before=before, **options))
    return [finish(process) for process in processes]


def test_two_workers_stop_together_resume_and_only_the_chief_writes(command, one_device, tmp_path):
    arguments = [*command, "--accumulate", 2]
    fault = at_call("neural.training.steps", "Steps.train", 3, signal.SIGTERM)
    stopped = run_cluster(tmp_path, (arguments, ""), (arguments, fault))
    assert [worker.returncode for worker in stopped] == [130, 130], stopped
    resumed = run_cluster(tmp_path, (arguments, ""), (arguments, ""))
    assert [worker.returncode for worker in resumed] == [0, 0], resumed
    assert "Resuming at step 4" in resumed[0].stderr
    assert_same_training(tmp_path / "0/saved_models/demo-single", one_device)
    assert not list((tmp_path / "1").iterdir())


def test_two_workers_resume_with_dropout_and_every_layer_trained(encoders, tmp_path):
    flags = ["--encoder", encoders["roberta"], "--train-layers", "all"]
    arguments = ["train", "--task", "demo", "--limit", 40, *flags]
    for call, resumed in [(2, False), (1, True)]:
        fault = at_call("neural.training.steps", "Steps.train", call, signal.SIGINT)
        workers = run_cluster(tmp_path, (arguments, fault), (arguments, ""))
        assert [worker.returncode for worker in workers] == [130, 130], workers
        assert ("Resuming at step 3" in workers[1].stderr) == resumed


def test_two_workers_share_an_adapted_encoder_and_a_teachers_outputs(encoders, tmp_path):
    student = {"kind": "adapt", "recipe": {"train_layers": 1, "epochs": 1}, "epochs": 1}
    recipe = tmp_path / "recipe.json"
    recipe.write_text(json.dumps({"kind": "distil", "teacher": "linear", "student": student}))
    flags = ["--encoder", encoders["roberta"], "--limit", 20, "--recipe", recipe]
    arguments = ["train", "--task", "demo", *flags]
    # Each stage begins by checking that the workers' weights and labels agree.
    workers = run_cluster(tmp_path, (arguments, ""), (arguments, ""))
    assert [worker.returncode for worker in workers] == [0, 0], workers
    assert not list((tmp_path / "1").iterdir())


def test_a_worker_with_other_settings_stops_the_cluster(command, tmp_path):
    chief, other = run_cluster(tmp_path, (command, ""), ([*command, "--accumulate", 3], ""))
    assert other.returncode == 2, other.stderr
    assert "differ from the chief's" in other.stderr
    assert chief.returncode == 1, chief.stderr
    assert "Lost touch with another worker" in chief.stderr


@pytest.fixture
def mock_tpu(monkeypatch):
    tpu = mock.Mock()
    tpu.strategy.return_value.num_replicas_in_sync = 8
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", tpu.resolver)
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", tpu.connect)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", tpu.initialize)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", tpu.strategy)
    return tpu


def test_tpu_set_up(mock_tpu):
    devices = open_devices.__wrapped__(Execution("tpu"))
    assert [call[0] for call in mock_tpu.mock_calls] == [
        "resolver",
        "connect",
        "initialize",
        "strategy",
    ]
    mock_tpu.resolver.assert_called_once_with(tpu="local")
    assert (devices.precision, devices.compiled, devices.replicas) == ("mixed_bfloat16", True, 8)


def test_the_train_command_on_a_mock_tpu(
    figlang, command, mock_tpu, tmp_path, monkeypatch, request
):
    specs = []

    class CompilingStrategy(tf.distribute.OneDeviceStrategy):
        """On the CPU, and through XLA, as a TPU would be."""

        def __init__(self, resolver):
            assert resolver is mock_tpu.resolver.return_value
            super().__init__("CPU:0")

        def run(self, step, args):
            specs.extend(tf.nest.flatten(args[0].inputs))
            return super().run(tf.function(step, autograph=False, jit_compile=True), args)

    monkeypatch.setattr(tf.distribute, "TPUStrategy", CompilingStrategy)
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))
    request.addfinalizer(open_devices.cache_clear)
    flags = ["--strategy", "tpu", "--max-length", 48, "--epochs", 4]
    result = figlang(
        *(each for each in command if each not in ("--precision", "float32")),
        *flags,
        "--out",
        "run",
    )
    assert result.returncode == 0, result.stderr
    assert [call[0] for call in mock_tpu.mock_calls] == ["resolver", "connect", "initialize"]
    # Token ids at one shape, and so no cached states.
    assert {(*each.shape, each.dtype) for each in specs} == {(7, 48, tf.int32)}
    assert not list(tmp_path.glob("cache/states/*/*"))
    training = json.loads((tmp_path / "run/model/stage.json").read_text())["training"]
    assert training["devices"] == "1 TPU cores, in bfloat16"
    assert training["history"][-1]["train_loss"] < training["history"][0]["train_loss"]
    assert figlang("predict", "run", "--text", "Oh great").returncode == 0


def test_a_missing_tpu_is_a_clear_error(mock_tpu):
    mock_tpu.initialize.side_effect = tf.errors.NotFoundError(None, None, "no TPUs")
    with pytest.raises(InputError, match="Cannot start a TPU"):
        open_devices.__wrapped__(Execution("tpu"))


def test_auto_never_looks_for_a_remote_tpu(mock_tpu):
    assert not open_devices.__wrapped__(Execution("auto")).compiled
    assert not mock_tpu.mock_calls


@pytest.mark.parametrize(
    ("flags", "asked", "onednn", "expected"),
    [
        ("avx2 avx512_bf16", "auto", "1", "mixed_bfloat16"),
        ("avx2 avx512_bf16", "auto", "0", "float32"),
        ("avx2 avx512_bf16", "float32", "1", "float32"),
        ("avx2 avx512f", "auto", "1", "float32"),
    ],
)
def test_a_cpu_trains_in_bfloat16_only_where_it_is_faster(
    monkeypatch, tmp_path, flags, asked, onednn, expected
):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    monkeypatch.setattr(devices_module, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", onednn)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    assert open_devices.__wrapped__(Execution(precision=asked)).precision == expected
