"""Telling which posts are copies of each other, and remembering rows without their text."""

import hashlib
import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from keras_figlang.data.examples import Example

# From texts to keys that are equal for copies. A text that says nothing has no key.
CopyKeys = Callable[[Iterable[str]], dict[str, str]]

_RETWEET = re.compile(r"""^(?:[\s"“]*(?:[rm]t\b[\s:]*@\w+|rt\b)\s*:?)+|\(?\bvia @\w+\W*$""")
_NAMES_AND_LINKS = re.compile(
    r"@[\da-z_À-ӿ]+|<(?:url|user)>|(?:https?://|\bwww\.|pic\.(?:twitter|x)\.com/)[!-~]*"
)
# Twitter's API also cuts a long tweet, and links to the rest.
_CUT = re.compile(r"(?:(?P<api>…)|\.\.\.)\s*(?P<link>https?://\S+|<url>)?$")
_PLACEHOLDER = re.compile(
    r"[\[(<]\s*(deleted|removed|unavailable|eliminado|borrado|image|gif|video|photo)\b[\w ]*[\])>]"
    r"|this (tweet|post|comment|message) (is unavailable|was deleted|has been (deleted|removed))\W*"
    r"|deleted|removed|null|none|nan|n/a"
)
# A post of this many letters is the same post wherever it stands. A shorter one, such as
# "Great!", is another post under another parent.
_OPENING = 40
_ANY = 0


def copy_keys(texts: Iterable[str]) -> dict[str, str]:
    """A retweet that was cut short has the key of every text that opens as it does.

    >>> copy_keys(["RT @fan: Oh, GREAT! https://t.co/x", "oh great", "[deleted]"])
    {'RT @fan: Oh, GREAT! https://t.co/x': 'ohgreat', 'oh great': 'ohgreat'}
    """
    keys = {text: key for text in dict.fromkeys(texts) if (key := _wording(text))}
    cut = {key[:_OPENING] for text, key in keys.items() if _is_cut_retweet(text)}
    return {text: key[:_OPENING] if key[:_OPENING] in cut else key for text, key in keys.items()}


def format_2_copy_keys(texts: Iterable[str]) -> dict[str, str]:
    """Runs of formats 1 and 2 did not store their folds and pools, which came from this rule."""
    folded = {text: text.casefold() for text in texts}
    ignored = r"@\w+|<url>|https?://\S+|\W"
    return {text: re.sub(ignored, "", lower) or lower for text, lower in folded.items()}


def row_hashes(examples: Sequence[Example]) -> np.ndarray:
    """[rows, 2]: of each response's opening, and of its rest or, if it is short, its parent."""
    hashes = []
    for row in examples:
        key = _wording(row.response) or row.response
        if len(key) >= _OPENING:
            rest = _ANY if _is_cut_retweet(row.response) else _hash(key[_OPENING:])
        else:
            parent = _wording(row.context[-1]) if row.context else ""
            rest = _hash(parent) if parent else _ANY
        hashes.append((_hash(key[:_OPENING]), rest))
    return np.array(hashes, np.uint64).reshape(-1, 2)


def repeats(examples: Sequence[Example], known: np.ndarray) -> np.ndarray:
    """Whether each example is a copy of a row among the `known` row hashes."""
    if not len(known):
        return np.zeros(len(examples), bool)
    rests = defaultdict(set)
    for opening, rest in known.tolist():
        rests[opening].add(rest)
    found = (
        opening in rests and (rest == _ANY or not rests[opening].isdisjoint((rest, _ANY)))
        for opening, rest in row_hashes(examples).tolist()
    )
    return np.fromiter(found, bool, len(examples))


def _wording(text: str) -> str:
    """Without what differs between copies: "RT", mentions, links, case and punctuation."""
    folded = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    bare = _NAMES_AND_LINKS.sub("", _RETWEET.sub("", folded)).strip()
    if _PLACEHOLDER.fullmatch(bare):
        return ""
    return re.sub(r"\W", "", bare) or "".join(bare.split())


def _is_cut_retweet(text: str) -> bool:
    folded = text.rstrip().casefold()
    cut = _CUT.search(folded[-100:])
    return bool(cut and (_RETWEET.match(folded) or (cut["api"] and cut["link"])))


def _hash(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest()) or 1
