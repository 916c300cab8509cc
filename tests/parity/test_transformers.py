"""Real weights and real tweets against `transformers`. Run with `make parity`."""

import json

import numpy as np
import pytest
from tokenizers import processors

from keras_figlang.data.cleaning import RULES, cleaner
from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.encoders.encoder import Encoder
from keras_figlang.neural.models.masked_lm import MaskedNetwork
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.neural.text.tokenizers import checked_tokenizer
from keras_figlang.neural.training.training_set import MaskedRows
from tests.support.tiny_tokenizers import build_tokenizer, write_fast_bpe

pytestmark = pytest.mark.parity
ENCODERS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-large-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/xlm-roberta-large",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "answerdotai/ModernBERT-base",
]
OTHER_TOKENIZERS = [
    "distilbert/distilroberta-base",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
PAIRS = [
    Example(0, "I love going to the doctor.", ("What do you love on weekends?",)),
    Example(1, "¡Qué día más bonito! 🙃", ("Está lloviendo",)),
    # Longer than the window of ModernBERT's local attention.
    Example(2, "Just my luck.", (" ".join(f"On day {n} the train was late." for n in range(18)),)),
]


@pytest.fixture(scope="module")
def tweets():
    spanish = [row.response for row in TASKS["haha-humor"].read("dev")]
    return {"English": [row.response for row in TASKS["twitter"].read("train")], "Spanish": spanish}


@pytest.mark.parametrize("name", [*ENCODERS, *OTHER_TOKENIZERS])
def test_the_probe_texts_get_the_checkpoints_own_ids(name):
    pretrained = Pretrained(name)
    assert pretrained.reference_ids
    checked_tokenizer(pretrained)


@pytest.mark.parametrize("name", ENCODERS)
def test_token_ids(name, tweets):
    from transformers import AutoTokenizer

    assert_same_ids(name, AutoTokenizer.from_pretrained(name), Pretrained(name).vocabulary, tweets)


@pytest.mark.parametrize("form", ["robertuito", "bertweet"])
def test_token_ids_of_a_tokenizer_built_here(form, tweets, encoders, tmp_path):
    """It learns from a tenth of the tweets, so the others have characters that it lacks."""
    from transformers import BertweetTokenizer, PreTrainedTokenizerFast

    tokenizer = build_tokenizer(form, [*tweets["English"], *tweets["Spanish"]][::10], size=4000)
    config = json.loads((encoders[form] / "config.json").read_text()) | {"vocab_size": 4004}
    (tmp_path / "config.json").write_text(json.dumps(config))
    if form == "bertweet":
        # As in the original, some pieces that merges make are not in the dictionary.
        write_fast_bpe(tmp_path, tokenizer, without=sorted(tokenizer.get_vocab())[::20])
        reference = BertweetTokenizer(str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes"))
        assert Pretrained(str(tmp_path)).vocabulary.mask_id == reference.mask_token_id
    else:
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        reference = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))
    assert_same_ids(form, reference, Pretrained(str(tmp_path)).vocabulary, tweets)


def assert_same_ids(name, reference, vocabulary, tweets):
    for cleaning in ("none", "social"):
        text = FineTune(cleaning=cleaning, max_length=512).text
        preprocessor = Preprocessor(vocabulary, text, ["response"])
        for language, texts in tweets.items():
            cleaned = list(map(cleaner(RULES[cleaning]), texts))
            expected = reference(cleaned, truncation=True, max_length=512).input_ids
            rows = preprocessor.rows([Example(0, text) for text in texts])
            same = [
                row["response"].ids.tolist() == ids for row, ids in zip(rows, expected, strict=True)
            ]
            print(f"{name}, cleaning {cleaning}, {language}: {sum(same)} of {len(same)} the same")
            assert np.mean(same) >= 0.995


@pytest.mark.parametrize("name", ENCODERS)
def test_hidden_states(name):
    import torch
    from transformers import AutoModel, AutoTokenizer

    contexts, responses = [row.context[0] for row in PAIRS], [row.response for row in PAIRS]
    batch = AutoTokenizer.from_pretrained(name)(
        contexts, responses, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = AutoModel.from_pretrained(name)(**batch).last_hidden_state.numpy()

    recipe = FineTune(encoder=name, train_layers="all", max_length=256)
    pretrained = Pretrained(name)
    encoder = Encoder(recipe.network(pretrained.config, TASKS["demo"].target)).top("encoder")
    inputs = model_inputs(
        Preprocessor(pretrained.vocabulary, recipe.text, ["conversation"]).rows(PAIRS)
    )
    ids, roles = inputs["conversation_tokens"], inputs["conversation_roles"]
    encoder(ids[:1, :2], roles[:1, :2])
    encoder.load(pretrained)
    states = encoder(ids, roles)[-1].numpy()
    difference = np.abs(states - expected)[batch.attention_mask.numpy() == 1].max()
    print(f"{name}: states differ by at most {difference:.1e}")
    assert difference < 1e-3


@pytest.mark.parametrize("name", [name for name in ENCODERS if "-base" in name])
def test_masked_word_loss(name):
    import torch
    from transformers import AutoModelForMaskedLM

    recipe, pretrained = FineTune(encoder=name, turns=0), Pretrained(name)
    network = MaskedNetwork(recipe.network(pretrained.config, TASKS["demo"].target))
    network.load_pretrained(pretrained)
    (row,) = MaskedRows(
        recipe.settings(TASKS["demo"].target), [], PAIRS[:1], pretrained, 0
    ).validation_rows
    ids, answers = row["conversation"].ids, np.where(row["answers"].roles, row["answers"].ids, -100)
    with torch.no_grad():
        expected = AutoModelForMaskedLM.from_pretrained(name)(
            torch.tensor(ids[None]).long(), labels=torch.tensor(answers[None]).long()
        ).loss.item()
    assert network.model(model_inputs([row])).numpy().item() == pytest.approx(expected, abs=1e-3)
