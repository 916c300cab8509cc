import string

import pytest
import tensorflow as tf

from keras_figlang.data.cleaning import RULES, cleaner
from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.specs.settings import TextSettings
from keras_figlang.neural.text.preprocessing import Preprocessor, apply_rules

TOKENS = ["[UNK]", "^", "|", *string.ascii_lowercase]
LETTERS = Vocabulary(kind="WordPiece", tokens=TOKENS, unknown_id=0, start_id=1, end_id=2)


def preprocessor(vocabulary=LETTERS, **changes):
    settings = {"rules": RULES["social"], "layout": "turns", "turns": "all", "max_length": 10}
    return Preprocessor(
        vocabulary, TextSettings(**settings | changes), ["conversation", "response", "context"]
    )


def spell(tokens):
    """One character a token, with the response's letters in capitals."""
    letters = (TOKENS[id_] for id_ in tokens.ids)
    return "".join(
        c.upper() if role == 2 else c for c, role in zip(letters, tokens.roles, strict=True)
    )


def views(preprocessor, *conversations):
    rows = preprocessor.rows([Example(0, turns[-1], turns[:-1]) for turns in conversations])
    return [
        " ".join(spell(row[view]) for view in ("conversation", "response", "context"))
        for row in rows
    ]


def test_our_layout_cuts_the_oldest_context_first_and_the_response_last():
    cases = {
        ("a b", "c", "r"): "^ab|c|R| ^R| ^ab|c|",
        ("a b c", "d e", "r s t"): "^c|de|RST| ^RST| ^abc|de|",
        ("a", "r s t u v w x"): "^RSTUVWX| ^RSTUVWX| ^a|",
        ("a", "r s t u v w x y z"): "^RSTUVWXY| ^RSTUVWXY| ^a|",
        ("r",): "^R| ^R| ^|",
        ("", "a", "@USER <URL>", "r"): "^a|R| ^R| ^a|",
        ("a", ""): "^a|| ^| ^a|",
        ("x " * 50_000 + "a", "r"): "^xxxxxa|R| ^R| ^xxxxxxxa|",
    }
    assert views(preprocessor(), *cases) == list(cases.values())


def test_the_papers_layout_is_newest_first_and_cut_from_the_end():
    cases = {
        ("a b", "c", "r"): "^RCAB| ^R| ^cab|",
        ("a b c d", "e f g h i", "r s"): "^RSEFGHIA| ^RS| ^efghiabc|",
        ("r",): "^R| ^R| ^|",
    }
    assert views(preprocessor(layout="paper"), *cases) == list(cases.values())


@pytest.mark.parametrize(("turns", "expected"), [(0, "^R| ^R| ^|"), (1, "^b|R| ^R| ^b|")])
def test_only_the_newest_turns_are_read(turns, expected):
    assert views(preprocessor(turns=turns), ("a", "b", "", "r")) == [expected]


def test_roberta_gets_two_separators_before_the_response():
    byte_pairs = LETTERS.model_copy(
        update={"kind": "BPE", "tokens": [*TOKENS, "zz"], "merges": ["z z"], "separators": 2}
    )
    assert views(preprocessor(byte_pairs), ("a", "r"), ("abcdefgh", "r"), ("r",)) == [
        "^a||R| ^R| ^a|",
        "^defgh||R| ^R| ^abcdefgh|",
        "^R| ^R| ^|",
    ]


def test_the_graph_cleans_as_python_does():
    texts = [row.response for row in TASKS["demo"].read("test")] + [
        "@a I’m “so” glad…😊 &amp; ñ\u200d"
    ]
    cleaned = preprocessor(rules=RULES["paper"])._clean(tf.constant(texts))
    assert [text.decode() for text in cleaned.numpy()] == list(map(cleaner(RULES["paper"]), texts))


@pytest.mark.parametrize("name", RULES)
def test_the_graph_cleans_accents_mentions_and_links_as_python_does(name):
    texts = ["@Jose\u0301 cafe\u0301", "看https://t.co/x真棒", "(www.a.org/b_(c)), @ann你好"]
    cleaned = apply_rules(tf.constant(texts), RULES[name]).numpy()
    assert [text.decode() for text in cleaned] == list(map(cleaner(RULES[name]), texts))
