import pytest

from keras_figlang.data.cleaning import RULES, cleaner


@pytest.mark.parametrize(
    ("raw", "pre_tokenised", "expected"),
    [
        (
            "@ann @bo_2 That’s great!! https://t.co/x1",
            "@USER @USER That ’ s great ! ! <URL>",
            "That's great!!",
        ),
        (
            "Thanks, @ann… I don't mind",
            "Thanks , @USER … I don ’ t mind",
            "Thanks, @user... I don't mind",
        ),
        ("so “nice” (really)😊🙏", "so “ nice ” ( really ) 😊 🙏", 'so "nice" (really) 😊 🙏'),
        ("him/her &amp; me\n\n#blessed", "him / her & me #blessed", "him/her & me #blessed"),
    ],
)
def test_a_raw_tweet_reads_as_its_pre_tokenised_copy(raw, pre_tokenised, expected):
    clean = cleaner(RULES["social"])
    assert clean(raw) == clean(pre_tokenised) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Write to me@example.org",
        "It costs 3.50, or 1,000.",
        "¿Qué pasó?",
        "Fine :D ;)",
        "He said 'all good'",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert cleaner(RULES["social"])(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'm   fine, idk", "I am fine, I don't know"),
        ("You can't, he won't and we don ’ t", "You can not, he will not and we do not"),
        ("*SO* good?! 🙃 <URL>", "SO good?! 🙃"),
        ("Ann's imbroglio", "Ann's imbroglio"),
    ],
)
def test_the_papers_cleaning(text, expected):
    assert cleaner(RULES["paper"])(text) == expected


def test_no_cleaning_still_evens_out_white_space():
    assert cleaner(RULES["none"])(" @a\u00a0\n\nb\u200d ! ") == "@a b !"
    spaces = "\t\n\v\f\r \x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000"
    assert set(map(cleaner(RULES["none"]), (f"a{space}b" for space in spaces))) == {"a b"}


@pytest.mark.parametrize("name", RULES)
def test_composed_and_decomposed_accents_are_one_spelling(name):
    assert cleaner(RULES[name])("cafe\u0301 nin\u0303o") == "café niño"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@José hola", "hola"),
        ("gracias, @Jose\u0301_2 y @Дима", "gracias, @user y @user"),
        ("@ann你好", "你好"),
        ("看https://t.co/x1真是太棒了", "看 真是太棒了"),
        ("https://t.co/x1。好", "。好"),
        ("see https://es.example/wiki/España_(país), then", "see, then"),
        ("(at www.example.org/a?b=1&c[]=2)really?", "(at)really?"),
        ("so true https://t.co/x1😂", "so true 😂"),
        ("wowhttps://t.co/x1!", "wow!"),
        ("awww.cute", "awww.cute"),
    ],
)
def test_a_mention_and_a_link_end_where_they_end(text, expected):
    assert cleaner(RULES["social"])(text) == expected
