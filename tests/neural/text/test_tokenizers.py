import json
import shutil

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, normalizers

from keras_figlang.data.cleaning import RULES, cleaner
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.text.tokenizers import build_tokenizer, checked_tokenizer
from tests.support.tiny_encoders import FAMILIES, OTHER_FORMS
from tests.support.tiny_tokenizers import build_tokenizer as tiny_tokenizer
from tests.support.tiny_tokenizers import write_fast_bpe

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
    "url",
    "@Usuario",
    "|||IP_ADDRESS|||",
    "[unused0]",
    "…",
    "´",
    "▁",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join).map(cleaner(RULES["none"]))


def in_graph(tokenizer):
    return tf.function(tokenizer.__call__, input_signature=[tf.TensorSpec([None], tf.string)])


@pytest.fixture(scope="module", params=sorted({*FAMILIES, *OTHER_FORMS} - {"distilbert"}))
def pair(request, encoders):
    pretrained = Pretrained(str(encoders[request.param]))
    vocabulary = pretrained.vocabulary
    if request.param == "bertweet":
        # The ids differ, since fairseq's files put <mask> last.
        reference = tiny_tokenizer("bertweet")
        ids = {token: number for number, token in enumerate(vocabulary.tokens)}
        encode = lambda text: [ids[token] for token in reference.encode(text).tokens]  # noqa: E731
    else:
        reference = Tokenizer.from_file(str(pretrained.folder / "tokenizer.json"))
        encode = lambda text: reference.encode(text).ids  # noqa: E731
    return in_graph(checked_tokenizer(pretrained)), encode, vocabulary


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_ids_match_the_tokenizers_library(pair, texts):
    graph, encode, vocabulary = pair
    if vocabulary.kind == "Unigram":
        # SentencePiece drops a typed "▁" at the end of a text, and the library keeps it.
        texts = [cleaner(RULES["none"])(text.replace("▁", "")) for text in texts]
    assert graph(texts).to_list() == list(map(encode, texts))


def test_no_texts_and_empty_ones_get_no_ids(pair):
    graph = pair[0]
    assert graph(tf.constant([], tf.string)).to_list() == []
    assert graph(["", ""]).to_list() == [[], []]


@pytest.mark.parametrize("form", ["robertuito", "bertweet", "roberta"])
def test_added_tokens_are_found_before_or_after_normalizing(encoders, tmp_path, form):
    reference = tiny_tokenizer(form)
    reference.normalizer = normalizers.BertNormalizer(lowercase=True)
    reference.add_tokens([AddedToken("@USER", normalized=False), "c++", "c++17", "user"])
    reference.save(str(tmp_path / "tokenizer.json"))
    config = json.loads((encoders[form] / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": 500}))
    texts = ["@USER @User aC++17s c++ NIÑO中文", "a@USER@USER"]
    found = in_graph(checked_tokenizer(Pretrained(str(tmp_path))))(texts).to_list()
    assert found == [reference.encode(text).ids for text in texts]


def test_fast_bpe_merges_by_way_of_pieces_that_its_dictionary_lacks(encoders, tmp_path):
    shutil.copy(encoders["bertweet"] / "config.json", tmp_path)
    tokenizer = tiny_tokenizer("bertweet", ["abc abd"] * 5)
    write_fast_bpe(tmp_path, tokenizer, without=["ab", "b"])
    # transformers reads the other two files, whatever this one says.
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    pretrained = Pretrained(str(tmp_path))
    tokens = pretrained.vocabulary.tokens
    (ids,) = checked_tokenizer(pretrained)(tf.constant(["abc abac"])).to_list()
    assert [tokens[each] for each in ids] == ["abc</w>", "<unk>", "a", "c</w>"]
    assert pretrained.vocabulary.mask_id == len(tokens) - 1


def test_every_form_knows_its_whole_words(pair):
    graph, _, vocabulary = pair
    words = list(vocabulary.whole_words())
    assert "love" in words
    assert {len(ids) for ids in graph([f" {word}" for word in words[-20:]]).to_list()} == {1}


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
