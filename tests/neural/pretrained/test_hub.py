"""Fetching encoders from a mock of the Hugging Face Hub."""

import json
import shutil
import time

import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.model_files import local_weights_digest
from tests.support.hub import NAME, NEW, OLD, Hub, serving
from tests.support.tiny_encoders import write_encoder


@pytest.fixture
def hub(encoders, tmp_path, monkeypatch):
    commits = {
        OLD: shutil.copytree(encoders["roberta"], tmp_path / "old"),
        NEW: write_encoder(tmp_path / "new", "roberta", seed=1),
    }
    with serving(Hub(commits, {"main": OLD, "v2": NEW}), tmp_path, monkeypatch) as hub:
        yield hub


def kernel(name):
    return Pretrained(str(name)).weight(2, "expand", "kernel")


def shard(folder, dtype):
    weights = {
        name: array.astype(dtype) for name, array in load_file(folder / "model.safetensors").items()
    }
    (folder / "model.safetensors").unlink()
    index = {name: f"model-0000{n % 2 + 1}-of-00002.safetensors" for n, name in enumerate(weights)}
    for file in set(index.values()):
        save_file({name: weights[name] for name in index if index[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))


@pytest.mark.parametrize("names_errors", [True, False])
def test_shards_in_bfloat16_load_and_then_work_offline(hub, encoders, monkeypatch, names_errors):
    hub.names_errors = names_errors
    shard(hub.commits[OLD], ml_dtypes.bfloat16)
    whole = Pretrained(str(encoders["roberta"]))
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        hub.requests.clear()
        fetched = Pretrained(NAME)
        assert fetched.vocabulary == whole.vocabulary
        for parameter in ("kernel", "bias"):
            found, exact = (each.weight(2, "expand", parameter) for each in (fetched, whole))
            assert found.dtype == np.float32
            np.testing.assert_array_equal(
                found, exact.astype(ml_dtypes.bfloat16).astype(np.float32)
            )
        assert bool(hub.requests) != offline


def test_a_folders_shards_are_in_its_digest_and_a_missing_one_is_named(hub):
    for folder in hub.commits.values():
        shard(folder, np.float32)
    assert len({local_weights_digest([str(folder)]) for folder in hub.commits.values()}) == 2
    (hub.commits[OLD] / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match="has no model-00002-of-00002"):
        kernel(hub.commits[OLD])


def test_offline_what_was_never_fetched_is_not_called_absent(hub, monkeypatch):
    assert Pretrained(NAME).config.layers == 3
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"cache has no model.safetensors.*cannot be reached"):
        kernel(NAME)


def test_all_files_are_of_one_revision_though_the_branch_moves(hub):
    assert Pretrained(NAME).config.layers == 3
    hub.references["main"] = NEW
    np.testing.assert_array_equal(kernel(NAME), kernel(hub.commits[OLD]))


@pytest.mark.parametrize("revision", ["v2", NEW])
def test_a_revision_can_be_pinned(hub, revision):
    assert not np.array_equal(kernel(NAME), kernel(hub.commits[NEW]))
    np.testing.assert_array_equal(kernel(f"{NAME}@{revision}"), kernel(hub.commits[NEW]))
    with pytest.raises(InputError, match="has no revision 'v3'"):
        kernel(f"{NAME}@v3")


@pytest.mark.parametrize("kind", ["fine-tune", "convolution"])
def test_a_run_records_the_commit(hub, figlang, tmp_path, kind):
    (tmp_path / "recipe.json").write_text(
        json.dumps({"kind": kind, "encoder": f"{NAME}@v2", "epochs": 1})
    )
    result = figlang(
        "train", "--task", "demo", "--recipe", "recipe.json", "--limit", 20, "--out", "run"
    )
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "run/model/stage.json").read_text())["encoder_revision"] == NEW


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((401, "GatedRepo"), "is gated. Accept its terms"),
        ((403, "GatedRepo"), "is gated. Accept its terms"),
        ((401, "RepoNotFound"), "does not serve it .if it is private"),
        ((429, ""), "is busy .it answered 429"),
        ((503, ""), "is busy .it answered 503"),
    ],
)
def test_each_refusal_has_its_own_message(hub, monkeypatch, refusal, message):
    # The library waits before each of its retries.
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    hub.refusal = refusal
    with pytest.raises(InputError, match=message):
        kernel(NAME)
