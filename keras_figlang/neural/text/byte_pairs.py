"""Byte-pair encoding (BPE) in its three forms, without state.

KerasHub's tokenizer keeps every word that it has seen, so a served model would grow for ever.
"""

from typing import Any

import tensorflow as tf
import tensorflow_text as text

from keras_figlang.neural.pretrained.bpe_forms import WORD_END, WORD_START
from keras_figlang.neural.pretrained.vocabulary import Vocabulary

# GPT-2's pattern, less a look-ahead that only runs of white space need. Cleaning leaves none.
_WORD = r"'(?:s|t|re|ve|m|ll|d)| ?\pL+| ?\pN+| ?[^\s\pL\pN]+"
_NO_MERGE = 2**31 - 1


class Pairs(tf.Module):
    """The merging. A form says what the words are, and from which symbols each one starts."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._known, self._unknown = len(vocabulary.tokens), vocabulary.unknown_id
        pairs = [merge.split(" ") for merge in vocabulary.merges]
        ids = {token: index for index, token in enumerate(vocabulary.tokens)}
        # fastBPE merges by way of symbols that are no tokens. One that is left over is unknown.
        symbols = (symbol for pair in pairs for symbol in (*pair, "".join(pair)))
        others = dict.fromkeys(symbol for symbol in symbols if symbol not in ids)
        ids |= {symbol: self._known + index for index, symbol in enumerate(others)}
        self._size = self._known + len(others)
        self._merged_ids = tf.constant([ids[left + right] for left, right in pairs], tf.int32)
        ranks = {ids[left] * self._size + ids[right]: n for n, (left, right) in enumerate(pairs)}
        self._ranks = lookup_table(ranks, tf.int64, _NO_MERGE)
        self._read_alphabet(ids, vocabulary)

    def _read_alphabet(self, ids: dict[str, int], vocabulary: Vocabulary) -> None:
        raise NotImplementedError

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        raise NotImplementedError

    def _spell(self, words: tf.Tensor) -> tf.RaggedTensor:
        """The ids [words, symbols] before any merge."""
        raise NotImplementedError

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = self._words(texts)
        distinct, occurrences = tf.unique(words.flat_values)
        symbols = self._spell(distinct)
        ids, owners = self._merge(symbols.values, symbols.value_rowids())
        pieces = tf.RaggedTensor.from_value_rowids(
            tf.where(ids < self._known, ids, self._unknown), owners, symbols.nrows(), validate=False
        )
        return words.with_flat_values(tf.gather(pieces, occurrences)).merge_dims(1, 2)

    def _merge(self, ids: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Merge all words at once. `ids` [pieces] lie end to end; `owners` names their words."""

        def merge_best_pair_of_each_word(
            ids: tf.Tensor, owners: tf.Tensor, _: tf.Tensor
        ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            wide = tf.cast(ids, tf.int64)
            positions = tf.range(tf.size(ids))
            ranks = self._ranks.lookup(wide * self._size + tf.roll(wide, -1, 0))
            has_next = (tf.roll(owners, -1, 0) == owners) & (positions < tf.size(ids) - 1)
            ranks = tf.where(has_next, ranks, _NO_MERGE)
            best = (ranks == _least_in_word(ranks, owners)) & (ranks != _NO_MERGE)
            chosen = best & (
                positions == _least_in_word(tf.where(best, positions, _NO_MERGE), owners)
            )
            ids = tf.where(chosen, tf.gather(self._merged_ids, tf.where(chosen, ranks, 0)), ids)
            kept = ~tf.roll(chosen, 1, 0)
            return tf.boolean_mask(ids, kept), tf.boolean_mask(owners, kept), tf.reduce_any(chosen)

        flat = tf.TensorShape([None])
        ids, owners, _ = tf.while_loop(
            lambda ids, owners, changed: changed,
            merge_best_pair_of_each_word,
            (ids, owners, tf.size(ids) > 0),
            shape_invariants=(flat, flat, tf.TensorShape([])),
        )
        return ids, owners


class BytePairs(Pairs):
    """On bytes, as in RoBERTa and ModernBERT."""

    def _read_alphabet(self, ids: dict[str, int], vocabulary: Vocabulary) -> None:
        self._byte_ids = tf.constant([ids.get(c, vocabulary.unknown_id) for c in _byte_symbols()])

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return text.regex_split(texts, _WORD, _WORD)

    def _spell(self, words: tf.Tensor) -> tf.RaggedTensor:
        single_bytes = tf.strings.bytes_split(words)
        values = tf.reshape(tf.io.decode_raw(single_bytes.values, tf.uint8), [-1])
        return single_bytes.with_values(tf.gather(self._byte_ids, tf.cast(values, tf.int32)))


class CharacterPairs(Pairs):
    def _read_alphabet(self, ids: dict[str, int], vocabulary: Vocabulary) -> None:
        alphabet = {each: ids[each] for each in ids if len(each.removesuffix(WORD_END)) == 1}
        missing = -1 if vocabulary.drops_unknown else vocabulary.unknown_id
        self._alphabet = lookup_table(alphabet, tf.string, missing)

    def _characters(self, words: tf.Tensor) -> tf.RaggedTensor:
        return tf.strings.unicode_split(words, "UTF-8")

    def _spell(self, words: tf.Tensor) -> tf.RaggedTensor:
        characters = self._characters(words)
        ids = characters.with_values(self._alphabet.lookup(characters.values))
        return tf.ragged.boolean_mask(ids, ids >= 0)


class MetaspacePairs(CharacterPairs):
    """On characters, with a mark for the space before each word, as in RoBERTuito."""

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        marked = tf.strings.regex_replace(texts, " ", WORD_START)
        marked = tf.strings.regex_replace(marked, f"^[^{WORD_START}]", rf"{WORD_START}\0")
        return tf.strings.split(tf.strings.regex_replace(marked, WORD_START, r" \0"))


class SuffixPairs(CharacterPairs):
    """On characters, with a suffix on each word's last, as in BERTweet."""

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tf.strings.split(texts)

    def _characters(self, words: tf.Tensor) -> tf.RaggedTensor:
        characters = super()._characters(words)
        ends = tf.gather(characters.row_limits(), characters.value_rowids())
        is_last = tf.range(tf.size(ends, tf.int64)) == ends - 1
        return characters.with_values(characters.values + tf.where(is_last, WORD_END, ""))


def lookup_table(ids: dict[Any, int], keys: tf.DType, missing: int) -> tf.lookup.StaticHashTable:
    pairs = tf.constant(list(ids), keys), tf.constant(list(ids.values()), tf.int32)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), missing)


def _least_in_word(values: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.math.segment_min(values, owners), owners)


def _byte_symbols() -> list[str]:
    """The character that stands for each byte: itself if it is visible, else one from U+0100 up."""
    stand_ins = map(chr, range(256, 512))
    return [chr(b) if chr(b).isprintable() and b != 32 else next(stand_ins) for b in range(256)]
