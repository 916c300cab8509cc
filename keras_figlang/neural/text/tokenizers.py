"""Tokenizers in TensorFlow ops: cleaned strings [rows] to ragged ids [rows, tokens].

None of them gives a special token for text that spells one, such as "</s>".
"""

import base64

import tensorflow as tf
import tensorflow_text as text
from sentencepiece import sentencepiece_model_pb2

from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.reference_ids import PROBES
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, unreadable
from keras_figlang.neural.text.added_tokens import AddedTokens, Normalized, normalize
from keras_figlang.neural.text.byte_pairs import BytePairs, MetaspacePairs, SuffixPairs

# To BERT, each of these is a word: all ASCII symbols, other punctuation, and CJK ideographs.
_ALONE = (
    r"[[:punct:]\pP\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)
_GAP = r"[\p{Cc}\p{Cf}]"


class WordPieces(tf.Module):
    """BERT's: the checkpoint's case and accent rules, a split into words, and their pieces."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._lowercase, self._strip_accents = vocabulary.lowercase, vocabulary.strip_accents
        self._pieces = text.FastWordpieceTokenizer(
            vocabulary.tokens,
            token_out_type=tf.int32,
            unknown_token=vocabulary.tokens[vocabulary.unknown_id],
            no_pretokenization=True,
        )

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if self._strip_accents:
            texts = normalize(texts, ["NoAccents"])
        if self._lowercase:
            texts = normalize(texts, ["Lowercase"])
        spaced = tf.strings.regex_replace(
            tf.strings.regex_replace(texts, _ALONE, r" \0 "), _GAP, " "
        )
        words = tf.strings.split(spaced)
        return words.with_values(self._pieces.tokenize(words.values)).merge_dims(1, 2)


class SentencePieces(tf.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        kinds = model.SentencePiece
        declared = (vocabulary.start_id, vocabulary.end_id, vocabulary.mask_id)
        for number, (token, score) in enumerate(
            zip(vocabulary.tokens, vocabulary.scores, strict=True)
        ):
            # Rounded so that float32 sums are exact. Otherwise rounding errors choose between
            # equal splits ("Y" "YY" or "YY" "Y"), and not as transformers does.
            score = round(score * 1024) / 1024
            special = number in declared or token in ("<pad>", "<mask>")
            model.pieces.add(
                piece=token, score=score, type=kinds.CONTROL if special else kinds.NORMAL
            )
        model.pieces[vocabulary.unknown_id].type = kinds.UNKNOWN
        model.normalizer_spec.precompiled_charsmap = base64.b64decode(vocabulary.character_map)
        self._tokenizer = text.SentencepieceTokenizer(model.SerializeToString())

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self._tokenizer.tokenize(texts)


class Words(tf.Module):
    """A word as it is written or, failing that, in lower case."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        tokens, self._unknown = tf.constant(vocabulary.tokens), vocabulary.unknown_id
        self._ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tokens, tf.range(len(tokens))), self._unknown
        )

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = split_words(texts)
        ids = self._ids.lookup(words.values)
        positions = tf.where(ids == self._unknown)
        lowered = tf.strings.lower(tf.gather_nd(words.values, positions), "utf-8")
        return words.with_values(
            tf.tensor_scatter_nd_update(ids, positions, self._ids.lookup(lowered))
        )


def split_words(texts: tf.Tensor) -> tf.RaggedTensor:
    r"""As Python's \w+|[^\w\s] does on cleaned text. `regex_split` takes many times as long."""
    return tf.strings.split(tf.strings.regex_replace(texts, r"[^\pL\pN_ ]", r" \0 "))


_KINDS = {
    "WordPiece": WordPieces,
    "BPE": BytePairs,
    "MetaspaceBPE": MetaspacePairs,
    "SuffixBPE": SuffixPairs,
    "Unigram": SentencePieces,
    "Words": Words,
}


def build_tokenizer(vocabulary: Vocabulary) -> tf.Module:
    tokenizer = _KINDS[vocabulary.kind](vocabulary)
    # From the last step to the first.
    if vocabulary.added_after_normalizing:
        tokenizer = AddedTokens(vocabulary.added_after_normalizing, tokenizer)
    if vocabulary.normalizers:
        tokenizer = Normalized(vocabulary.normalizers, tokenizer)
    if vocabulary.added_before_normalizing:
        tokenizer = AddedTokens(vocabulary.added_before_normalizing, tokenizer)
    return tokenizer


def checked_tokenizer(pretrained: Pretrained) -> tf.Module:
    """Ours for a checkpoint, once it has given the ids of the checkpoint's own."""
    tokenizer = build_tokenizer(pretrained.vocabulary)
    if expected := pretrained.reference_ids:
        found = tokenizer(tf.constant(list(expected))).to_list()
        for (probe, ids), ours in zip(expected.items(), found, strict=True):
            if ours != ids:
                cause = "its added tokens" if probe not in PROBES else "its rules"
                raise unreadable(pretrained.name, f"{cause} split {probe!r} otherwise than ours do")
    return tokenizer
