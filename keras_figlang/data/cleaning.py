"""Text cleaning as tables of RE2 rules.

The rules are data, so that a run stores the ones it was trained with, and so that Python and a
TensorFlow graph, which both use RE2, apply them alike.
"""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal

import re2

Rule = tuple[str, str]
Cleaning = Literal["none", "social", "paper"]

# The one rule that is no pattern: a letter and its accent become one character.
COMPOSE_ACCENTS: Rule = ("<NFC>", "")
# For a character class: the scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\x{30FC}"
# Why a post gets no prediction.
EMPTY, NOTHING_LEFT = "empty text", "nothing left to read after cleaning"

_ONE_SPELLING: list[Rule] = [
    # All white space but the plain space, which would be a costly match at every word.
    (r"[\t-\r\x{85}]|[^\P{Z} ]", " "),
    (r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]", ""),
    COMPOSE_ACCENTS,
]
_SINGLE_SPACES: list[Rule] = [(r"  +", " "), (r"^ | $", "")]
_ENTITIES: list[Rule] = [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]

# A link or a name ends where an unspaced script begins, and a link keeps no closing punctuation.
_LETTER = rf"(?:[^\PL{UNSPACED}]|[\p{{Mn}}\p{{Mc}}\p{{Nd}}_])"
_IN_LINK = rf"(?:{_LETTER}|[-/#=&%+~@$.,:;!?'*|])"
_BRACKETS = rf"\({_IN_LINK}*\)|\[{_IN_LINK}*\]"
_LINK = rf"(?:{_IN_LINK}|{_BRACKETS})*(?:{_LETTER}|[-/#=&%+~@$]|{_BRACKETS})"
_LINKS: list[Rule] = [(rf"(?i:<url>)|(?i:https?://|\bwww\.){_LINK}", " ")]

# Leading mentions say who is in the thread, and their number gives away its length.
_MENTIONS: list[Rule] = [
    (rf"(^|[^\pL\pN_@]|[{UNSPACED}])@{_LETTER}+", r"\1 @user"),
    (r"^(?: *@user\b)+", ""),
    (r"@user(?: +@user\b)+", "@user"),
]

# The FigLang tweets are pre-tokenised ("that ’ s it ! !"). These rules bring them and raw text
# to one spelling.
_DETOKENISE: list[Rule] = [
    (r"[\x{FE0E}\x{FE0F}]", ""),
    (r"([\p{So}\x{1F3FB}-\x{1F3FF}])", r" \1 "),
    (r"[‘’´`]", "'"),
    (r"[“”]", '"'),
    ("…", "..."),
    (r"(?i)(\pL) ' (s|t|m|d|re|ve|ll|all)\b", r"\1'\2"),
    (r'" *([^"]*?) *"', r' "\1" '),
    (r" +([.,!?%)\]])", r"\1"),
    (r" +([:;])( |$)", r"\1\2"),
    (r"([(\[$]) +", r"\1"),
    (r" */ *", "/"),
    (r"\.{4,}", "..."),
    (r"([!?]{3})[!?]+", r"\1"),
    (r"(\.\.\.|[,!?])(\pL)", r"\1 \2"),
    (r"([^ &])(#\pL)", r"\1 \2"),
]

_STRAY_PUNCTUATION: list[Rule] = [(r"[*_~^|\\<>{}\[\]=]", " ")]
_CONTRACTIONS: list[Rule] = [
    (r"\b([Ww])on't\b", r"\1ill not"),
    (r"(?i)\b(can)'t\b", r"\1 not"),
    (r"\b([Ss])han't\b", r"\1hall not"),
    (r"(?i)\bain't\b", "is not"),
    (r"(?i)\b(let)'s\b", r"\1 us"),
    (r"(?i)\b(it|that|what|there|here|who|he|she)'s\b", r"\1 is"),
    (r"(?i)(\pL)n't\b", r"\1 not"),
    (r"(?i)(\pL)'m\b", r"\1 am"),
    (r"(?i)(\pL)'re\b", r"\1 are"),
    (r"(?i)(\pL)'ve\b", r"\1 have"),
    (r"(?i)(\pL)'ll\b", r"\1 will"),
    (r"(?i)(\pL)'d\b", r"\1 would"),
]
_ABBREVIATIONS: list[Rule] = [
    (rf"(?i)\b{short}\b", long)
    for short, long in {
        "idk": "I don't know",
        "imo": "in my opinion",
        "imho": "in my honest opinion",
        "tbh": "to be honest",
        "btw": "by the way",
        "afaik": "as far as I know",
        "iirc": "if I recall correctly",
        "omg": "oh my god",
        "smh": "shaking my head",
        "irl": "in real life",
        "nvm": "never mind",
        "ppl": "people",
        "pl[sz]": "please",
        "thx": "thanks",
    }.items()
]

_SOCIAL = [*_ONE_SPELLING, *_ENTITIES, *_LINKS, *_MENTIONS, *_DETOKENISE]

RULES: dict[Cleaning, tuple[Rule, ...]] = {
    "none": (*_ONE_SPELLING, *_SINGLE_SPACES),
    "social": (*_SOCIAL, *_SINGLE_SPACES),
    "paper": (*_SOCIAL, *_STRAY_PUNCTUATION, *_CONTRACTIONS, *_ABBREVIATIONS, *_SINGLE_SPACES),
}


def cleaner(rules: Sequence[Rule]) -> Callable[[str], str]:
    """Return a function that applies `rules` in order.

    >>> cleaner(RULES["social"])("@USER that ’ s great ! <URL>")
    "that's great!"
    """
    steps = [
        functools.partial(unicodedata.normalize, "NFC")
        if (pattern, replacement) == COMPOSE_ACCENTS
        else functools.partial(re2.compile(pattern).sub, replacement)
        for pattern, replacement in rules
    ]

    def clean(text: str) -> str:
        for step in steps:
            text = step(text)
        return text

    return clean
