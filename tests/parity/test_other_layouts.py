"""Real BERT weights in other layouts, against `transformers`. Run with `make parity`."""

import os

import numpy as np
import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.neural.models.classifier import Classifier
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from tests.support.files import weights_of
from tests.support.other_encoders import write_hub_encoder, write_old_repository

pytestmark = pytest.mark.parity
CASED, UNCASED = "google-bert/bert-base-cased", "google-bert/bert-base-uncased"
CONTEXT, RESPONSE = "What do you love on weekends?", "I LOVE going to the Café, señor."
# BETO's special tokens are at these ids.
AS_IN_BETO = [
    ("[PAD]", "[unused0]"),
    ("[MASK]", "[unused0]"),
    ("[UNK]", "[unused2]"),
    ("[CLS]", "[unused3]"),
    ("[SEP]", "[unused4]"),
]


def assert_like_transformers(encoder, weights, **tokenizer_options):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(weights, **tokenizer_options)
    batch = tokenizer(CONTEXT, RESPONSE, return_tensors="pt")
    with torch.no_grad():
        model = AutoModel.from_pretrained(weights, dtype=torch.float32)
        expected = model(**batch).last_hidden_state.numpy()
    recipe = FineTune(encoder=str(encoder), train_layers=0, cleaning="none")
    ours = Classifier(recipe.settings(TASKS["demo"].target))
    inputs = ours.inputs([Example(0, RESPONSE, (CONTEXT,))])
    ids, roles = inputs["conversation_tokens"], inputs["conversation_roles"]
    assert ids.tolist() == batch.input_ids.tolist()
    difference = np.abs(ours.model.get_layer("trunk")([ids, roles]) - expected).max()
    print(f"{encoder.name}: states differ by at most {difference:.1e}")
    assert difference < 1e-3


def test_laid_out_as_spanbert(tmp_path):
    folder = write_old_repository(tmp_path / "as-spanbert", CASED)
    assert_like_transformers(folder, folder, do_lower_case=False)


def test_laid_out_as_beto(tmp_path):
    folder = write_old_repository(tmp_path / "as-beto", UNCASED, swapped=AS_IN_BETO)
    assert_like_transformers(folder, folder)


@pytest.fixture(scope="module")
def hub_encoder(tmp_path_factory):
    return write_hub_encoder(tmp_path_factory.mktemp("hub") / "as-hub", UNCASED)


def test_saved_as_on_tensorflow_hub(hub_encoder):
    assert_like_transformers(hub_encoder, UNCASED)


def test_training_changes_every_weight_of_a_hub_encoder(figlang, hub_encoder, tmp_path):
    flags = ["--task", "reddit", "--turns", 0, "--epochs", 1, "--limit", 60, "--out", "run"]
    result = figlang("train", "--encoder", hub_encoder, *flags)
    assert result.returncode == 0, result.stderr
    model = Classifier(FineTune(encoder=str(hub_encoder)).settings(TASKS["reddit"].target)).model
    before = [weight for weight in model.trainable_weights if "_hub/" in weight.path]
    trained = weights_of(tmp_path / "run")
    unchanged = [weight.path for weight in before if np.array_equal(trained[weight.path], weight)]
    print(f"as-hub: {len(before) - len(unchanged)} of {len(before)} tensors changed in training")
    # The pooler, which nothing reads.
    assert unchanged == ["encoder_hub/weight_0"]
    assert len(before) == 186


def test_saved_as_a_keras_hub_preset(tmp_path):
    import keras_hub

    name, folder = "FacebookAI/roberta-base", tmp_path / "as-preset"
    for kind in (keras_hub.models.Backbone, keras_hub.tokenizers.Tokenizer):
        kind.from_preset(f"hf://{name}").save_to_preset(folder)
    assert_like_transformers(folder, name)


def test_a_pickle_that_holds_code_is_refused_and_not_run(encoders, tmp_path):
    import torch

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = write_old_repository(tmp_path / "old", encoders["bert"])
    torch.save({"weight": Code()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="holds code"):
        Pretrained(str(folder)).weight("embeddings", "tokens", "embeddings")
    assert not (tmp_path / "ran").exists()
