"""However a run is stopped, the same command ends with the weights of an unbroken run."""

import errno
import os
import random
import signal
from unittest.mock import Mock

import numpy as np
import pytest

from tests.support.faults import at_call
from tests.support.files import weights_of
from tests.support.processes import finish, run_figlang, start_figlang

STEPS_PER_EPOCH = 9


@pytest.fixture(scope="module")
def command(encoders):
    flags = [
        "--encoder",
        encoders["roberta"],
        "--train-layers",
        1,
        "--limit",
        80,
        "--batch-size",
        8,
    ]
    return ["train", "--task", "demo", *flags, "--checkpoint-seconds", 0]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    """Two runs at once on one cold cache."""
    root = tmp_path_factory.mktemp("unbroken")
    shared = {"env": os.environ | {"FIGLANG_CACHE_DIR": str(root)}}
    for process in [start_figlang(*command, "--out", root / name, **shared) for name in "ab"]:
        result = finish(process)
        assert result.returncode == 0, result.stderr
    np.testing.assert_equal(weights_of(root / "a"), weights_of(root / "b"))
    return weights_of(root / "a")


@pytest.fixture(autouse=True)
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))


def assert_finishes(figlang, command, unbroken, run, tolerance=0.0):
    result = figlang(*command, "--out", run)
    assert result.returncode == 0, result.stderr
    for name, weight in weights_of(run).items():
        np.testing.assert_allclose(weight, unbroken[name], atol=tolerance, rtol=0, err_msg=name)
    assert (run / "saved_model/saved_model.pb").exists()
    assert not [*run.rglob("*.partial"), *run.rglob("scratch")]
    return result


def test_kills_in_a_row_while_caching_training_saving_and_exporting(
    figlang, command, unbroken, tmp_path
):
    moment = random.Random(0).randrange
    run = tmp_path / "run"
    for module, function, call, left_behind in [
        ("runs.state_cache", "StateCache.put", moment(20, 60), "run.json"),
        (
            "neural.training.steps",
            "Steps.train",
            STEPS_PER_EPOCH + moment(2, 5),
            "model/scratch/epoch-1.npz",
        ),
        ("numpy", "save", moment(70, 140), "model/scratch/*.partial"),
        ("tensorflow", "saved_model.save", 1, "*.partial"),
    ]:
        result = run_figlang(
            *command, "--out", run, before=at_call(module, function, call, signal.SIGKILL)
        )
        assert result.returncode == -signal.SIGKILL, result.stderr
        assert list(run.glob(left_behind))
        assert ("Resuming at step" in result.stderr) == (module in ("numpy", "tensorflow"))
    assert_finishes(figlang, command, unbroken, run)


def fail_at_step(monkeypatch, number, fault):
    from keras_figlang.neural.training.steps import Steps

    train = Steps.train

    def faulty(self, batches, *, step, **options):
        if step == number:
            fault(self)
        return train(self, batches, step=step, **options)

    monkeypatch.setattr(Steps, "train", faulty)


def test_signals_a_nan_and_a_full_disk_each_leave_a_good_checkpoint(
    figlang, command, unbroken, tmp_path
):
    def poison(steps):
        steps.state[0].assign(steps.state[0] * np.nan)

    def fill_disk(steps):
        patch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))

    run, rarely = tmp_path / "run", ["--checkpoint-seconds", 999]
    for step, fault, flags, code, messages in [
        (2, lambda _: signal.raise_signal(signal.SIGINT), rarely, 130, ["same command again"]),
        (
            5,
            lambda _: signal.raise_signal(signal.SIGTERM),
            rarely,
            130,
            ["step 4 of", "same command"],
        ),
        (11, poison, [], 1, ["step 7 of", "NaN or infinite at step 12"]),
        (13, fill_disk, [], 1, ["step 11 of", "The disk is full"]),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            fail_at_step(patch, step, fault)
            result = figlang(*command[:-2], *(flags or command[-2:]), "--out", run)
        assert result.returncode == code
        assert all(message in result.stderr for message in messages), result.stderr
    assert "step 13 of" in assert_finishes(figlang, command, unbroken, run).stderr


def test_a_cache_that_is_too_small_only_slows_a_run(figlang, command, tmp_path, monkeypatch):
    # Other batch neighbours round otherwise, which only float32 keeps small.
    command = [*command, "--precision", "float32", "--epochs", 2]
    assert figlang(*command, "--out", "roomy").returncode == 0
    assert figlang("cache", "clear").returncode == 0
    monkeypatch.setenv("FIGLANG_CACHE_GB", "0.00002")
    expected = weights_of(tmp_path / "roomy")
    result = assert_finishes(figlang, command, expected, tmp_path / "run", tolerance=1e-4)
    assert "is full" in result.stderr
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("cache/states/*/*")) <= 20_000
