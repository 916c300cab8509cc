"""A vocabulary of whole words, and small vectors for them from an encoder's embeddings."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_figlang.data.cleaning import Rule
from keras_figlang.data.examples import Example
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.text.preprocessing import MAX_CHARACTERS, apply_rules
from keras_figlang.neural.text.tokenizers import checked_tokenizer, split_words

# No text splits into these.
_SPECIAL = ["<s>", "</s>", "<unk>"]
_LONGEST_WORD = 30
_CHUNK_TEXTS = 4096


def word_vocabulary(
    rows: Sequence[Example], rules: Sequence[Rule], size: int, encoder: Pretrained | None
) -> Vocabulary:
    """The words of two or more texts, commonest first, and then those that the encoder knows."""
    texts = sorted({text[:MAX_CHARACTERS] for row in rows for text in (row.response, *row.context)})
    counts: Counter[str] = Counter()
    for start in range(0, len(texts), _CHUNK_TEXTS):
        cleaned = apply_rules(tf.constant(texts[start : start + _CHUNK_TEXTS]), rules)
        # Vectors that are learnt here would gain too little from telling "Great" from "great".
        cased = cleaned if encoder else tf.strings.lower(cleaned, "utf-8")
        for words in split_words(cased).to_list():
            counts.update(word.decode() for word in dict.fromkeys(words))
    common = (word for word, count in counts.most_common() if count > 1)
    known = map(str.lower, encoder.vocabulary.whole_words()) if encoder else ()
    words = [word for word in dict.fromkeys([*common, *known]) if len(word) <= _LONGEST_WORD]
    tokens = [*_SPECIAL, *words][:size]
    return Vocabulary(kind="Words", tokens=tokens, start_id=0, end_id=1, unknown_id=2)


def word_vectors(vocabulary: Vocabulary, encoder: Pretrained, width: int) -> np.ndarray:
    """[words, at most `width`]: the mean of each word's pieces, along their principal axes."""
    source = encoder.vocabulary
    spaced = tf.constant([f" {word}" for word in vocabulary.tokens[len(_SPECIAL) :]], tf.string)
    special = [[source.start_id], [source.end_id], [source.unknown_id]]
    # As a graph, since KerasHub tokenises by other code outside one.
    pieces = special + tf.function(checked_tokenizer(encoder), autograph=False)(spaced).to_list()
    table = encoder.weight("embeddings", "tokens", "embeddings")
    vectors = np.stack([table[ids or special[-1]].mean(axis=0) for ids in pieces])
    vectors -= vectors.mean(axis=0)
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    reduced = vectors @ axes[:, ::-1][:, :width]
    return reduced / np.maximum(reduced.std(axis=1, keepdims=True), 1e-6)
