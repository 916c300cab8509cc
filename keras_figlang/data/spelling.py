"""The ways in which people type one label."""

import functools
import math
import re
import unicodedata
from typing import Any

from keras_figlang.data.files.cells import as_list, encodable
from keras_figlang.data.files.records import is_blank

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_TRUTHS = {
    **dict.fromkeys(["0", "false", "no", "n", "f", "falso"], False),
    **dict.fromkeys(["1", "true", "yes", "y", "t", "verdadero", "sí", "si", "s"], True),
}
_AGREEMENTS = {
    **dict.fromkeys(["negative", "neg", "negativo", "negativa", "reject"], False),
    **dict.fromkeys(["positive", "pos", "positivo", "positiva", "accept"], True),
}
_NEGATING_WORD = re.compile(r"(not?|non|sin|un|without)\b")
_NEGATED = re.compile(r"(?:not|non?|un|in|im|ir|il|dis|des|anti)(?P<stem>.+)|(?P<start>.+)less")
_FIGURATIVE = re.compile(r"sarc|iron|irón|humo|funny|joke|chiste|satir|figurat")


def number(typed: Any) -> float | None:
    """The finite number that is typed, with a decimal point or a decimal comma."""
    text = str(typed).strip()
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else None


def truth(typed: Any) -> bool | None:
    return _TRUTHS.get(label_key(typed))


def saying_yes(first: str, second: str) -> int | None:
    """Which of two labels says yes, if their names show it.

    >>> saying_yes("funny", "unfunny"), saying_yes("plain", "ironic"), saying_yes("cat", "dog")
    (0, 1, None)
    """
    keys = label_key(first), label_key(second)
    ranks = [
        (_assent(key, other), bool(_FIGURATIVE.search(key))) for key, other in (keys, keys[::-1])
    ]
    return None if ranks[0] == ranks[1] else int(ranks[1] > ranks[0])


def _assent(key: str, other: str) -> int:
    if (said := _TRUTHS.get(key, _AGREEMENTS.get(key))) is not None:
        return 1 if said else -1
    parts = _NEGATED.fullmatch(key)
    stem = parts and (parts["stem"] or parts["start"]).strip()
    return -bool(_NEGATING_WORD.match(key) or (stem and (stem == other or _FIGURATIVE.match(stem))))


def label_key(typed: Any) -> str:
    """The same for every spelling of a label.

    >>> label_key(" Not_Sarcasm") == label_key("not sarcasm"), label_key("1,0")
    (True, '1')
    """
    return _key(str(typed))


def label_list(typed: Any) -> list[Any]:
    """A list, or a text with `;`, `|`, `,` or `#` between the labels. "none" is no labels."""
    items = as_list(typed)
    if items is None:
        text = re.sub(r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2", str(typed).strip())
        items = re.split("[;|]" if re.search("[;|]", text) else r",|(?<=\w)#(?=\w)", text)
    return [item for item in items if not is_blank(item) and label_key(item) != "none"]


def only_item(typed: Any) -> Any:
    """The label in a list of one, as annotation tools write a class. Anything else is kept."""
    items = as_list(typed)
    return items[0] if items and len(items) == 1 else typed


@functools.lru_cache(4096)
def _key(text: str) -> str:
    if (value := number(text)) is not None:
        return repr(value + 0.0).removesuffix(".0")
    folded = unicodedata.normalize("NFKC", encodable(text)).strip().casefold()
    return re.sub(r"[\s_/-]+", " ", folded)
