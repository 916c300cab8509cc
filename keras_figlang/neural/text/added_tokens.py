"""The steps before a tokenizer's own: cutting out its added tokens, and normalising."""

from collections.abc import Sequence

import re2
import tensorflow as tf
import tensorflow_text as text

from keras_figlang.neural.pretrained.bpe_forms import Normalizer
from keras_figlang.neural.text.byte_pairs import lookup_table

# What BERT takes for Chinese, which is less than \p{Han}.
_IDEOGRAPH = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)


def normalize(texts: tf.Tensor, steps: Sequence[Normalizer]) -> tf.Tensor:
    for step in steps:
        if step == "Lowercase":
            texts = tf.strings.lower(texts, encoding="utf-8")
        elif step == "NoAccents":
            texts = tf.strings.regex_replace(text.normalize_utf8(texts, "NFD"), r"\p{Mn}", "")
        elif step == "SpacedChinese":
            texts = tf.strings.regex_replace(texts, _IDEOGRAPH, r" \0 ")
        else:
            texts = text.normalize_utf8(texts, step)
    return texts


class Normalized(tf.Module):
    def __init__(self, steps: Sequence[Normalizer], tokenizer: tf.Module) -> None:
        super().__init__()
        self._steps, self._tokenizer = tuple(steps), tokenizer

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self._tokenizer(normalize(texts, self._steps))


class AddedTokens(tf.Module):
    """Finds these tokens anywhere, even inside a word. `tokenizer` gets the text between them."""

    def __init__(self, ids: dict[str, int], tokenizer: tf.Module) -> None:
        super().__init__()
        self._tokenizer = tokenizer
        self._pattern = "|".join(map(re2.escape, sorted(ids, key=len, reverse=True)))
        self._ids = lookup_table(ids, tf.string, -1)

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        parts = text.regex_split(texts, self._pattern, self._pattern)
        ids = self._ids.lookup(parts.values)
        found = ids >= 0
        added = tf.RaggedTensor.from_row_lengths(
            ids[found], tf.cast(found, tf.int64), validate=False
        )
        between = self._tokenizer(tf.where(found, "", parts.values))
        return parts.with_values(tf.concat([added, between], 1)).merge_dims(1, 2)
