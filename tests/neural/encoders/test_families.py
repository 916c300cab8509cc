"""DistilBERT and ModernBERT against their arithmetic in NumPy. tests/parity has the real ones."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.encoders.encoder import Encoder
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.family import FAMILIES
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from tests.support import tiny_encoders
from tests.support.tiny_encoders import LAYERS, WIDTH

DEMO = TASKS["demo"]
# Longer than a local layer's window.
IDS = np.arange(7, 27)


class Arithmetic:
    def __init__(self, folder, prefix, epsilon):
        stored = load_file(folder / "model.safetensors")
        self.weights = {name.removeprefix(prefix): array for name, array in stored.items()}
        self.epsilon = epsilon

    def norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.epsilon)
        return x * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0)

    def dense(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)


def gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def attention(query, key, value, *, wavelength=None, reach=np.inf):
    query, key, value = (np.stack(np.hsplit(each, 2)) for each in (query, key, value))
    positions, half = np.arange(len(IDS)), WIDTH // 4
    if wavelength:
        turn = np.exp(1j * np.outer(positions, wavelength ** -(np.arange(half) / half)))
        query, key = ((x[..., :half] + 1j * x[..., half:]) * turn for x in (query, key))
    scores = (query @ key.conj().transpose(0, 2, 1)).real / np.sqrt(WIDTH / 2)
    scores[:, np.abs(positions[:, None] - positions) > reach] = -np.inf
    return np.hstack(softmax(scores, axis=-1) @ value)


def distilbert_states(folder, kept):
    a = Arithmetic(folder, "distilbert.", 1e-12)
    x = a.weights["embeddings.word_embeddings.weight"][IDS]
    x = a.norm("embeddings.LayerNorm", x + a.weights["embeddings.position_embeddings.weight"][:20])
    for layer in (f"transformer.layer.{depth}" for depth in range(kept)):
        mixed = attention(*(a.dense(f"{layer}.attention.{part}_lin", x) for part in "qkv"))
        x = a.norm(f"{layer}.sa_layer_norm", x + a.dense(f"{layer}.attention.out_lin", mixed))
        wide = gelu(a.dense(f"{layer}.ffn.lin1", x))
        x = a.norm(f"{layer}.output_layer_norm", x + a.dense(f"{layer}.ffn.lin2", wide))
    return x


def modernbert_states(folder, kept):
    a = Arithmetic(folder, "model.", 1e-5)
    x = a.norm("embeddings.norm", a.weights["embeddings.tok_embeddings.weight"][IDS])
    for depth in range(kept):
        layer = f"layers.{depth}"
        fused = a.dense(f"{layer}.attn.Wqkv", a.norm(f"{layer}.attn_norm", x) if depth else x)
        kind = {"wavelength": 10.0, "reach": 8} if depth % 2 else {"wavelength": 500.0}
        x = x + a.dense(f"{layer}.attn.Wo", attention(*np.hsplit(fused, 3), **kind))
        wide, gate = np.hsplit(a.dense(f"{layer}.mlp.Wi", a.norm(f"{layer}.mlp_norm", x)), 2)
        x = x + a.dense(f"{layer}.mlp.Wo", gelu(wide) * gate)
    return a.norm("final_norm", x)


def test_every_built_in_family_has_a_tiny_checkpoint():
    assert set(tiny_encoders.FAMILIES) == set(FAMILIES)


@pytest.mark.parametrize("kept", [2, LAYERS])
@pytest.mark.parametrize(
    ("family", "expected"), [("distilbert", distilbert_states), ("modernbert", modernbert_states)]
)
def test_states_at_any_depth_and_beside_padding(encoders, family, expected, kept):
    pretrained = Pretrained(str(encoders[family]))
    recipe = FineTune(encoder=pretrained.name, keep_depth=kept / LAYERS, train_layers=1)
    encoder = Encoder(recipe.network(pretrained.config, DEMO.target))
    trunk, top = encoder.trunk(), encoder.top("encoder")
    ids, roles = (np.pad(each, (0, 15))[None] for each in (IDS, np.full(len(IDS), 2)))
    top(trunk(ids, roles)[-1], roles)
    for part in (trunk, top):
        part.load(pretrained)
    states = top(trunk(ids, roles)[-1], roles)[-1][0, : len(IDS)]
    np.testing.assert_allclose(states, expected(encoders[family], kept), atol=1e-4)


def test_every_layer_that_is_read_passes_the_final_norm(encoders):
    pretrained = Pretrained(str(encoders["modernbert"]))
    recipe = FineTune(encoder=pretrained.name, arch="lstm", train_layers="all")
    top = Encoder(recipe.network(pretrained.config, DEMO.target)).top("encoder")
    inputs = IDS[None], np.full((1, len(IDS)), 2)
    top(*inputs)
    top.load(pretrained)
    for kept, states in zip((LAYERS - 1, LAYERS), top(*inputs)[-2:], strict=True):
        np.testing.assert_allclose(states[0], modernbert_states(pretrained.folder, kept), atol=1e-4)


@pytest.mark.parametrize("family", ["distilbert", "modernbert"])
def test_adaptation_lowers_the_loss(encoders, family, tmp_path):
    inner = FineTune(encoder=str(encoders[family]), train_layers=1, epochs=1, batch_size=32)
    stage, rows = Stage(tmp_path / "model", tmp_path / "logs"), DEMO.read("test")
    data = TrainingData(DEMO.target, rows[:64], rows[64:], seed=0)
    Adapt(recipe=inner, epochs=3, learning_rate=0.02).fit(data, stage, Execution())
    record = stage.entry("adaptation")
    assert record["history"][-1]["validation_loss"] < record["validation_loss_before"] - 0.1


def with_config(encoder, folder, changes, without=()):
    raw = json.loads((encoder / "config.json").read_text()) | changes
    shutil.copytree(encoder, folder / "encoder")
    kept = {name: value for name, value in raw.items() if name not in without}
    (folder / "encoder/config.json").write_text(json.dumps(kept))
    return Pretrained(str(folder / "encoder"))


def test_modernberts_newer_settings_mean_the_same(encoders, tmp_path):
    newer = {
        "layer_types": ["full_attention", "sliding_attention", "full_attention"],
        "rope_parameters": {
            "full_attention": {"rope_type": "default", "rope_theta": 500},
            "sliding_attention": {"rope_type": "default", "rope_theta": 10},
        },
    }
    older = ("global_attn_every_n_layers", "global_rope_theta", "local_rope_theta")
    found = with_config(encoders["modernbert"], tmp_path, newer, without=older).config
    assert found == Pretrained(str(encoders["modernbert"])).config


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("distilbert", {"activation": "relu"}, "activation is 'relu'"),
        ("modernbert", {"mlp_bias": True}, "mlp_bias"),
        ("modernbert", {"rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "yarn"),
    ],
)
def test_a_variant_that_we_would_compute_wrongly_is_refused(
    encoders, tmp_path, family, changes, cause
):
    with pytest.raises(InputError, match=cause):
        _ = with_config(encoders[family], tmp_path, changes).config
