"""The examples of docs/extending.md, and what an extension can count on."""

import json
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

import keras_figlang
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.extending import register_architecture
from keras_figlang.neural.pretrained.family import FAMILIES
from keras_figlang.neural.specs.architecture import ARCHITECTURES
from keras_figlang.runs.interfaces import KINDS
from tests.support.saved_models import serve
from tests.support.tiny_encoders import LAYERS, WIDTH

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
ROWS = TASKS["demo"].read("test")[:3]
POSTS = [keras_figlang.Conversation(row.response, context=list(row.context)) for row in ROWS]


@pytest.fixture(autouse=True)
def only_built_in_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = [(registry, set(registry)) for registry in (ARCHITECTURES, FAMILIES, KINDS)]
    yield
    for registry, names in before:
        for name in set(registry) - names:
            del registry[name]


def run_example(containing, encoder=""):
    (example,) = (
        each for each in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if containing in each
    )
    names = {"__name__": "mine"}
    exec(example.replace("FacebookAI/roberta-base", str(encoder)), names)
    return names["model"]


def test_an_outside_architecture_trains_exports_and_must_be_imported_to_open(encoders):
    model = run_example("@register_architecture", encoders["roberta"])
    found = [list(row["probabilities"].values()) for row in model.predict(POSTS)]
    np.testing.assert_allclose(
        serve("max-pool/saved_model", ROWS)[0]["probabilities"], found, atol=1e-5
    )
    del ARCHITECTURES["max-pool"]
    with pytest.raises(InputError, match=r"'max-pool'.*first import the module"):
        keras_figlang.load("max-pool").predict(POSTS)


def test_an_outside_strategy_trains_exports_and_must_be_imported_to_open(encoders):
    model = run_example("class Seeds", encoders["roberta"])
    first, second = (np.load(f"seeds/model/seed-{n}/weights.npz")["head/kernel"] for n in (0, 1))
    assert not np.allclose(first, second)
    found = [list(row["probabilities"].values()) for row in model.predict(POSTS)]
    np.testing.assert_allclose(
        serve("seeds/saved_model", ROWS)[0]["probabilities"], found, atol=1e-5
    )
    nested = {"kind": "threshold", "recipe": {"kind": "seeds", "recipe": "linear"}}
    assert keras_figlang.train(task="demo", recipe=nested).evaluate()["metrics"]["macro_f1"] > 0.6
    del KINDS["seeds"]
    with pytest.raises(InputError, match=r"'seeds'.*import the module"):
        keras_figlang.load("seeds")


def test_an_architecture_reads_every_token_unless_it_says_otherwise(encoders):
    @register_architecture("first-token")
    def first_token(graph):
        (states,), _ = graph.encode("conversation")
        return states[:, 0]

    network, encode = keras_figlang.build(
        "first-token", outputs=WIDTH, encoder=str(encoders["bert"])
    )
    assert POSTS[0].context and np.abs(network(encode(POSTS))).min() > 0


def test_pooling_the_context_alone_gives_its_mean(encoders):
    def context_mean(graph):
        (states,), roles = graph.encode("context")
        return graph.pool(states, roles)

    found = []
    for pools_only in (False, True):
        register_architecture("context-mean", views=["context"], pools_only=pools_only)(
            context_mean
        )
        network, encode = keras_figlang.build(
            "context-mean", outputs=WIDTH, encoder=str(encoders["bert"])
        )
        found.append(network(encode(POSTS)))
    assert np.abs(found[0]).min() > 0
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize(
    ("view", "finish", "message"),
    [
        ("response", lambda graph, pooled: graph.head(pooled), "declares the views"),
        ("conversation", lambda graph, pooled: pooled, "must give logits"),
        (
            "conversation",
            lambda graph, pooled: graph.head(keras.layers.BatchNormalization()(pooled)),
            "Use LayerNormalization",
        ),
    ],
)
def test_a_faulty_architecture_is_refused(encoders, view, finish, message):
    register_architecture("faulty")(lambda graph: finish(graph, graph.encode(view)[0][0][:, 0]))
    with pytest.raises(InputError, match=message):
        keras_figlang.build("faulty", encoder=str(encoders["roberta"]))


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(InputError, match="Choose another name"):
        register_architecture("single")(lambda graph: None)


def write_pre_norm(roberta):
    folder = shutil.copytree(roberta, Path("pre-norm-checkpoint"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "roberta-prelayernorm"}))
    weights = {
        name.removeprefix("roberta.")
        .replace("attention.output.LayerNorm", "attention.LayerNorm")
        .replace("output.LayerNorm", "intermediate.LayerNorm"): array
        for name, array in load_file(folder / "model.safetensors").items()
    }
    weights |= {
        "LayerNorm.weight": np.full(WIDTH, 2, "float32"),
        "LayerNorm.bias": np.ones(WIDTH, "float32"),
    }
    stored = {
        name if "lm_head" in name else f"roberta_prelayernorm.{name}": weights[name]
        for name in weights
    }
    save_file(stored, folder / "model.safetensors")
    return weights


def pre_norm_states(weights, ids):
    def norm(name, x):
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}LayerNorm.weight"] + weights[f"{name}LayerNorm.bias"]

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    rows = {"word": ids, "position": 2 + np.arange(len(ids)), "token_type": 0}
    x = norm(
        "embeddings.",
        sum(weights[f"embeddings.{name}_embeddings.weight"][rows[name]] for name in rows),
    )
    for layer in (f"encoder.layer.{depth}." for depth in range(LAYERS)):
        query, key, value = (
            np.stack(
                np.hsplit(dense(f"{layer}attention.self.{name}", norm(f"{layer}attention.", x)), 2)
            )
            for name in ("query", "key", "value")
        )
        mixed = softmax(query @ key.transpose(0, 2, 1) / np.sqrt(WIDTH / 2), axis=-1) @ value
        x = x + dense(f"{layer}attention.output.dense", np.hstack(mixed))
        wide = dense(f"{layer}intermediate.dense", norm(f"{layer}intermediate.", x))
        x = x + dense(f"{layer}output.dense", wide * (1 + erf(wide / np.sqrt(2))) / 2)
    return norm("", x)


def test_an_outside_family_trains_adapts_and_gives_its_own_states(encoders):
    weights = write_pre_norm(encoders["roberta"])
    assert len(run_example("@register_family").predict(POSTS)) == 3
    inner = {"encoder": "pre-norm-checkpoint", "train_layers": 1, "epochs": 1}
    adapted = {"kind": "adapt", "recipe": inner, "epochs": 1}
    assert len(keras_figlang.train(task="demo", recipe=adapted, limit=20).predict(POSTS)) == 3

    register_architecture("last-token")(lambda graph: graph.encode("conversation")[0][0][:, -1])
    for layers in (0, 1, "all"):
        network, encode = keras_figlang.build(
            "last-token", outputs=WIDTH, encoder="pre-norm-checkpoint", train_layers=layers
        )
        inputs = encode(POSTS[:1])
        expected = pre_norm_states(weights, inputs["conversation_tokens"][0])[-1]
        np.testing.assert_allclose(network(inputs)[0], expected, atol=1e-4)
        assert any("final_norm" in each.path for each in network.trainable_weights) == (layers != 0)

    del FAMILIES["roberta-prelayernorm"]
    with pytest.raises(InputError, match=r"'roberta-prelayernorm'.*first import the module"):
        keras_figlang.load("pre-norm").predict(POSTS)
