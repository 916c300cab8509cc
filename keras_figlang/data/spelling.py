"""The ways in which people type one label."""

import functools
import math
import re
import unicodedata
from typing import Any

from keras_figlang.data.files.records import is_blank
from keras_figlang.data.reading.posts import as_list, encodable

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_TRUTHS = {
    **dict.fromkeys(["0", "false", "no", "n", "f", "falso"], False),
    **dict.fromkeys(["1", "true", "yes", "y", "t", "verdadero", "sí", "si", "s"], True),
}


def number(typed: Any) -> float | None:
    """The finite number that is typed, with a decimal point or a decimal comma."""
    text = str(typed).strip()
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else None


def truth(typed: Any) -> bool | None:
    return _TRUTHS.get(label_key(typed))


def label_key(typed: Any) -> str:
    """The same for every spelling of a label.

    >>> label_key(" Not_Sarcasm") == label_key("not sarcasm"), label_key("1,0")
    (True, '1')
    """
    return _key(str(typed))


def label_list(typed: Any) -> list[Any]:
    """A list, or a text with `;`, `|` or `,` between the labels. "none" is no labels."""
    items = as_list(typed)
    if items is None:
        text = re.sub(r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2", str(typed).strip())
        items = re.split("[;|]" if re.search("[;|]", text) else ",", text)
    return [item for item in items if not is_blank(item) and label_key(item) != "none"]


@functools.lru_cache(4096)
def _key(text: str) -> str:
    if (value := number(text)) is not None:
        return repr(value + 0.0).removesuffix(".0")
    folded = unicodedata.normalize("NFKC", encodable(text)).strip().casefold()
    return re.sub(r"[\s_/-]+", " ", folded)
