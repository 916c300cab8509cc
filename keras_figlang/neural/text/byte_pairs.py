"""RoBERTa's byte-level BPE, without state.

KerasHub's tokenizer keeps every word that it has seen, so a served model would grow for ever.
"""

import tensorflow as tf
import tensorflow_text as text

from keras_figlang.neural.pretrained.vocabulary import Vocabulary

# GPT-2's pattern, less a look-ahead that only runs of white space need. Cleaning leaves none.
_WORD = r"'(?:s|t|re|ve|m|ll|d)| ?\pL+| ?\pN+| ?[^\s\pL\pN]+"
_NO_MERGE = 2**31 - 1


class BytePairs(tf.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        ids = {token: index for index, token in enumerate(vocabulary.tokens)}
        pairs = [merge.split(" ") for merge in vocabulary.merges]
        self._size = len(ids)
        self._byte_ids = tf.constant([ids.get(c, vocabulary.unknown_id) for c in _byte_symbols()])
        self._merged_ids = tf.constant([ids[left + right] for left, right in pairs], tf.int32)
        keys = tf.constant([ids[left] * self._size + ids[right] for left, right in pairs], tf.int64)
        self._ranks = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(pairs))), _NO_MERGE
        )

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = text.regex_split(texts, _WORD, _WORD)
        distinct, occurrences = tf.unique(words.flat_values)
        single_bytes = tf.strings.bytes_split(distinct)
        values = tf.reshape(tf.io.decode_raw(single_bytes.values, tf.uint8), [-1])
        ids, owners = self._merge(
            tf.gather(self._byte_ids, tf.cast(values, tf.int32)), single_bytes.value_rowids()
        )
        pieces = tf.RaggedTensor.from_value_rowids(
            ids, owners, single_bytes.nrows(), validate=False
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


def _least_in_word(values: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.math.segment_min(values, owners), owners)


def _byte_symbols() -> list[str]:
    """The character that stands for each byte: itself if it is visible, else one from U+0100 up."""
    stand_ins = map(chr, range(256, 512))
    return [chr(b) if chr(b).isprintable() and b != 32 else next(stand_ins) for b in range(256)]
