"""TensorFlow Hub encoders, KerasHub presets and old repositories. tests/parity has real weights."""

import functools
import http.server
import io
import shutil
import sys
import threading

import keras
import numpy as np
import pytest
import sentencepiece

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.conversion import conversion
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.run import Run
from tests.support.files import weights_of
from tests.support.other_encoders import write_hub_encoder
from tests.support.saved_models import serve

TARGET = TASKS["demo"].target
ROWS = [Example(0, "oh great, more rain", ("it is raining",)), Example(1, "thanks", ("here",))]


def network_and_inputs(encoder, **settings):
    recipe, pretrained = FineTune(encoder=str(encoder), **settings), Pretrained(str(encoder))
    keras.utils.set_random_seed(0)
    shape = recipe.network(pretrained.config, TARGET)
    network = Network(shape, folder=pretrained.folder)
    network.load_pretrained(pretrained)
    rows = Preprocessor(pretrained.vocabulary, recipe.text, shape.views).rows(ROWS)
    return network, model_inputs(rows)


@pytest.fixture(scope="module")
def handle(encoders, tmp_path_factory):
    """Fetched from a server of our own, which is then gone."""
    root = tmp_path_factory.mktemp("hub")
    shutil.make_archive(root / "1", "gztar", write_hub_encoder(root / "bert", encoders["bert"]))
    (root / "1.tar.gz").rename(root / "1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/1"
        try:
            assert Pretrained(address).config.layers == 3
        finally:
            server.shutdown()
    return address


def test_layer_decay_leaves_a_hub_encoders_rate_alone(handle):
    network, _ = network_and_inputs(handle, train_layers="all", layout="paper", layer_decay=0.9)
    assert set(network.layers_above.values()) == {0}


@pytest.mark.parametrize(
    ("arch", "layers"),
    [
        ("single", 0),
        ("lstm", 0),
        ("lstm", "all"),
        ("siamese", 0),
        ("siamese-or", "all"),
        ("dual", 0),
    ],
)
def test_a_hub_encoder_gives_the_logits_of_the_checkpoint_inside(handle, encoders, arch, layers):
    (hub, inputs), (plain, _) = (
        network_and_inputs(each, arch=arch, train_layers=layers)
        for each in (handle, encoders["bert"])
    )
    heads = {weight.path: weight for weight in plain.top.weights}
    for weight in (weight for weight in hub.top.weights if "_hub/" not in weight.path):
        weight.assign(heads[weight.path])
    np.testing.assert_allclose(hub.whole(inputs), plain.whole(inputs), atol=1e-5)


def test_a_hub_encoder_trains_with_dropout_and_exports(figlang, handle, tmp_path):
    network, inputs = network_and_inputs(handle, arch="dual", head_dropout=0)
    assert not np.allclose(network.whole(inputs, training=True), network.whole(inputs))
    flags = ["--arch", "dual", "--epochs", 1, "--limit", 40, "--learning-rate", 0.01]
    result = figlang("train", "--task", "demo", "--encoder", handle, *flags, "--out", "run")
    assert result.returncode == 0, result.stderr
    trained = weights_of(tmp_path / "run")
    before = [weight for weight in network.pretrained_weights if weight.trainable]
    unchanged = [weight.path for weight in before if np.array_equal(trained[weight.path], weight)]
    # Only the two poolers, which nothing reads.
    assert unchanged == ["response_encoder_hub/weight_0", "context_encoder_hub/weight_0"]
    assert len(before) > 90
    (served,) = serve(tmp_path / "run/saved_model", ROWS)
    predicted = load_predictor(Run.open(tmp_path / "run")).predict(ROWS)
    np.testing.assert_allclose(served["probabilities"], predicted, atol=1e-5)


def test_a_frozen_hub_encoder_is_cached_and_its_run_is_self_contained(figlang, handle, monkeypatch):
    flags = ["train", "--task", "demo", "--encoder", handle, "--epochs", 2, "--limit", 40]
    assert "cannot be split" in figlang(*flags, "--train-layers", 2).stderr
    result = figlang(*flags, "--arch", "lstm", "--train-layers", 0, "--out", "run")
    assert "Frozen layers" in result.stderr
    narrower = figlang(*flags, "--arch", "single", "--train-layers", 0)
    assert narrower.returncode == 0 and "Frozen layers" in narrower.stderr
    monkeypatch.setenv("FIGLANG_CACHE_DIR", "elsewhere")
    assert figlang("predict", "run", "--text", "a").returncode == 0


def preset_parts(family, encoders):
    from keras_hub import models

    vocabulary = Pretrained(str(encoders[family])).vocabulary
    if family == "bert":
        return models.BertBackbone, models.BertTokenizer(vocabulary.tokens, lowercase=True)
    if family == "roberta":
        ids = {token: number for number, token in enumerate(vocabulary.tokens)}
        merges = ["#version: 0.2", *vocabulary.merges]
        return models.RobertaBackbone, models.RobertaTokenizer(ids, merges)
    proto, texts = io.BytesIO(), (row.response for row in TASKS["demo"].read("train"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts, model_writer=proto, vocab_size=200, minloglevel=2
    )
    return models.XLMRobertaBackbone, models.XLMRobertaTokenizer(proto.getvalue())


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_a_keras_hub_preset_gives_its_own_ids_and_states(encoders, tmp_path, family):
    from keras_figlang.neural.pretrained.converters import keras_preset

    kind, tokenizer = preset_parts(family, encoders)
    # Now, since in TensorFlow 2.20 a copy of a SentencePiece tokenizer frees the original's model.
    own_ids = np.asarray(tokenizer(ROWS[0].response)).tolist()
    backbone = kind(tokenizer.vocabulary_size(), 2, 2, 8, 12, max_sequence_length=128)
    random = np.random.default_rng(0)
    backbone.set_weights([random.normal(0, 0.3, weight.shape) for weight in backbone.weights])
    for part in (backbone, tokenizer):
        part.save_to_preset(tmp_path)
    if family != "bert":
        # In this process, which has paid for the imports.
        (folder := conversion("keras_preset", str(tmp_path))).mkdir(parents=True)
        keras_preset.convert(str(tmp_path), folder)

    network, inputs = network_and_inputs(tmp_path, train_layers=0, turns=0, cleaning="none")
    ids, roles = inputs["conversation_tokens"][:1], inputs["conversation_roles"][:1]
    assert ids[0, 1:-1].tolist() == own_ids
    given = {"token_ids": ids, "padding_mask": np.ones_like(ids), "segment_ids": np.zeros_like(ids)}
    expected = backbone({name: given[name] for name in backbone.input})
    expected = expected["sequence_output"] if family == "bert" else expected
    # KerasHub's BERT approximates the GELU.
    tolerance = 1e-3 if family == "bert" else 1e-5
    np.testing.assert_allclose(network.trunk([ids, roles]), expected, atol=tolerance)


def test_a_preset_of_another_family_lists_the_supported_ones(tmp_path):
    from keras_hub import models

    from keras_figlang.neural.pretrained.converters import keras_preset

    models.DistilBertBackbone(5, 1, 1, 4, 4, max_sequence_length=8).save_to_preset(tmp_path)
    with pytest.raises(SystemExit, match="BERT, RoBERTa, XLM-R"):
        keras_preset.convert(str(tmp_path), tmp_path)


def test_a_pickled_checkpoint_without_pytorch_says_what_to_install(encoders, tmp_path, monkeypatch):
    folder = shutil.copytree(encoders["bert"], tmp_path / "old")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="pip install torch"):
        Pretrained(str(folder)).weight("embeddings", "tokens", "embeddings")


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["the"], (True, True)), (["The"], (False, False)), (["también"], (True, False))],
)
def test_without_settings_the_vocabulary_shows_its_case_and_accents(
    encoders, tmp_path, words, expected
):
    shutil.copy(encoders["bert"] / "config.json", tmp_path)
    (tmp_path / "vocab.txt").write_text(
        "\n".join(["[MASK]", "[UNK]", "[CLS]", "[SEP]", *words]), "utf-8"
    )
    vocabulary = Pretrained(str(tmp_path)).vocabulary
    assert (vocabulary.lowercase, vocabulary.strip_accents) == expected
