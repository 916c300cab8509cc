import json
import shutil

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from keras_figlang.data.cleaning import RULES, cleaner
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.text.tokenizers import build_tokenizer
from tests.support.tiny_encoders import FAMILIES

PIECES = [
    "a",
    "aaa",
    "!",
    " ",
    "the",
    "Love",
    "'s",
    "Ñ",
    "café",
    "😊",
    "12",
    "ß",
    "\u00a0",
    "\n\n",
    "中",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join).map(cleaner(RULES["none"]))


@pytest.fixture(scope="module", params=FAMILIES)
def pair(request, encoders):
    folder = encoders[request.param]
    vocabulary = Pretrained(str(folder)).vocabulary
    graph = tf.function(
        build_tokenizer(vocabulary).__call__, input_signature=[tf.TensorSpec([None], tf.string)]
    )
    return graph, Tokenizer.from_file(str(folder / "tokenizer.json")), vocabulary


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_ids_match_the_tokenizers_library(pair, texts):
    graph, reference, _ = pair
    assert graph(texts).to_list() == [reference.encode(text).ids for text in texts]


def test_text_that_spells_a_special_token_stays_text(pair):
    graph, _, vocabulary = pair
    ids = graph(["a </s> <s> [SEP] [CLS]"]).to_list()[0]
    assert not {vocabulary.start_id, vocabulary.end_id} & set(ids)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_older_vocabulary_files_give_the_same_vocabulary(encoders, tmp_path, family):
    shutil.copy(encoders[family] / "config.json", tmp_path)
    Tokenizer.from_file(str(encoders[family] / "tokenizer.json")).model.save(str(tmp_path))
    expected = Pretrained(str(encoders[family])).vocabulary
    # With no settings to say otherwise, "niño" in the vocabulary shows that accents are kept.
    assert Pretrained(str(tmp_path)).vocabulary == expected.model_copy(
        update={"strip_accents": False}
    )


@pytest.mark.parametrize(
    ("word", "lowercase", "strip_accents"),
    [("nino", True, True), ("niño", True, False), ("Nino", False, False)],
)
def test_a_bare_vocabulary_shows_its_case_and_accents(
    encoders, tmp_path, word, lowercase, strip_accents
):
    shutil.copy(encoders["bert"] / "config.json", tmp_path)
    (tmp_path / "vocab.txt").write_text(f"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n{word}\n", "utf-8")
    vocabulary = Pretrained(str(tmp_path)).vocabulary
    assert (vocabulary.lowercase, vocabulary.strip_accents) == (lowercase, strip_accents)


def test_the_checkpoints_own_accent_setting_is_obeyed(encoders, tmp_path):
    folder = shutil.copytree(encoders["bert"], tmp_path / "beto-like")
    (folder / "tokenizer_config.json").write_text(json.dumps({"strip_accents": False}))
    tokenize = tf.function(build_tokenizer(Pretrained(str(folder)).vocabulary).__call__)
    plain, accented = tokenize(tf.constant(["NINO", "NIÑO"])).to_list()
    assert plain != accented


def test_equal_splits_end_with_the_longer_piece_whatever_comes_before():
    pieces = [("<unk>", 0.0), ("▁", -3.9299), ("y", -6.3071), ("yy", -11.0477), ("a", -5.5477)]
    tokens, scores = zip(*pieces, strict=True)
    ids = {"unknown_id": 0, "start_id": 0, "end_id": 0}
    ours = build_tokenizer(Vocabulary(kind="Unigram", tokens=tokens, scores=scores, **ids))
    texts = tf.constant(["a" * count + "yyy" for count in range(30)])
    assert {tuple(ids[-2:]) for ids in ours(texts).to_list()} == {(2, 3)}
