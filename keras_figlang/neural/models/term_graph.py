"""A linear model on TF-IDF in TensorFlow ops, term for term as scikit-learn counts them."""

import numpy as np
import tensorflow as tf

from keras_figlang.data.targets import Score, Target
from keras_figlang.data.terms import BLOCKS, Block, LinearWeights
from keras_figlang.neural.models.heads import activate
from keras_figlang.neural.text.preprocessing import clean_whole
from keras_figlang.neural.text.tokenizers import split_words


class TermGraph(tf.Module):
    def __init__(self, model: LinearWeights, target: Target) -> None:
        super().__init__()
        terms = model.terms
        # In a closure, so that export does not try to track plain settings.
        self._settings = lambda: (terms, target)
        ends = np.cumsum([len(weights) for weights in terms.weights.values()])
        self._blocks = [
            _Columns(BLOCKS[name], weights, kernel)
            for (name, weights), kernel in zip(
                terms.weights.items(), np.split(model.kernel, ends[:-1]), strict=True
            )
        ]
        self._bias = tf.constant(model.bias, tf.float32)

    def __call__(self, response: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        terms, target = self._settings()
        response, turns = clean_whole(response, context, terms.rules, terms.turns)
        texts = {
            "response": response,
            "context": tf.strings.reduce_join(turns[:, ::-1], axis=1, separator=" "),
        }
        logits = [block(tf.strings.lower(texts[block.text], "utf-8")) for block in self._blocks]
        total = tf.add_n(logits) + self._bias
        return total if isinstance(target, Score) else activate(target, total)


class _Columns(tf.Module):
    """One block's part of the logits."""

    def __init__(self, block: Block, weights: dict[str, float], kernel: np.ndarray) -> None:
        super().__init__()
        self.text, self._unit, (self._shortest, self._longest) = block
        self._size = len(weights)
        numbers = tf.range(self._size, dtype=tf.int64)
        self._columns = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tf.constant(list(weights)), numbers), -1
        )
        self._idf = tf.constant(list(weights.values()), tf.float32)
        self._kernel = tf.Variable(kernel.astype(np.float32), trainable=False)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        terms = self._terms(texts)
        columns = self._columns.lookup(terms.values)
        cells = tf.boolean_mask(terms.value_rowids() * self._size + columns, columns >= 0)
        cells, _, counts = tf.unique_with_counts(cells)
        rows, columns = cells // self._size, cells % self._size
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(self._idf, columns)

        def by_row(addends: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(addends, rows, tf.size(texts))

        sums = by_row(values[:, None] * tf.gather(self._kernel, columns))
        return tf.math.divide_no_nan(sums, tf.sqrt(by_row(values**2))[:, None])

    def _terms(self, texts: tf.Tensor) -> tf.RaggedTensor:
        lengths = list(range(self._shortest, self._longest + 1))
        if self._unit == "word":
            return tf.strings.ngrams(split_words(texts), lengths, " ")
        words = tf.strings.split(texts)
        characters = tf.strings.unicode_split(" " + words.values + " ", "UTF-8")
        return words.with_values(tf.strings.ngrams(characters, lengths, "")).merge_dims(1, 2)
