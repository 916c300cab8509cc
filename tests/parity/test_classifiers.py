"""Sequence classifiers as runs, against `transformers`. Run with `make parity`."""

import numpy as np
import pytest

import keras_figlang
from keras_figlang.data.tasks.built_in import TASKS
from tests.support.tiny_encoders import FAMILIES, write_classifier

pytestmark = pytest.mark.parity
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def difference(run, name, texts, encode):
    import torch
    from transformers import AutoModelForSequenceClassification

    reference, model = (
        AutoModelForSequenceClassification.from_pretrained(name),
        keras_figlang.load(run),
    )
    with torch.no_grad():
        logits = torch.cat([reference(torch.tensor([encode(text)])).logits for text in texts])
    found = [
        [row["probabilities"][label] for label in reference.config.id2label.values()]
        for row in model.predict(texts)
    ]
    return np.abs(found - logits.softmax(-1).numpy()).max()


def test_a_real_classifier_on_real_tweets():
    from transformers import AutoTokenizer

    texts = [row.response for row in TASKS["twitter"].read("train")[::25]]
    encode = AutoTokenizer.from_pretrained(SENTIMENT).encode
    largest = difference(f"hf://{SENTIMENT}", SENTIMENT, texts, encode)
    print(f"{SENTIMENT}: probabilities differ by at most {largest:.1e}")
    assert largest < 1e-3


@pytest.mark.parametrize(
    ("family", "config"),
    [*((family, {}) for family in FAMILIES), ("modernbert", {"classifier_pooling": "mean"})],
)
def test_each_familys_head(family, config, tmp_path):
    from tokenizers import Tokenizer

    folder = write_classifier(tmp_path / family, family, ["a", "b", "c"], **config)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ends = ("<s>", "</s>") if "roberta" in family else ("[CLS]", "[SEP]")
    start, end = map(tokenizer.token_to_id, ends)

    def encode(text):
        return [start, *tokenizer.encode(text, add_special_tokens=False).ids, end]

    assert difference(folder, folder, ["Oh great, more rain", "Thanks"], encode) < 1e-3
