"""From raw conversations to token ids: one graph for training, prediction and export."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf
import tensorflow_text as text

from keras_figlang.data.cleaning import COMPOSE_ACCENTS, Rule
from keras_figlang.data.examples import Example
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.vocabulary import Vocabulary
from keras_figlang.neural.specs.architecture import View
from keras_figlang.neural.specs.settings import CONTEXT, PADDING, RESPONSE, TextSettings
from keras_figlang.neural.text.tokenizers import build_tokenizer, checked_tokenizer

# Only this much of a text is cleaned and tokenised, which bounds the cost of a huge one.
MAX_CHARACTERS = 8192
RAW_INPUTS = (
    tf.TensorSpec([None], tf.string, name="response"),
    tf.TensorSpec([None, None], tf.string, name="context"),
)
_CHUNK_ROWS = 256


class Tokens(NamedTuple):
    """One encoder input: ids and roles, each shaped [tokens]."""

    ids: np.ndarray
    roles: np.ndarray


# By view.
TokenRow = dict[str, Tokens]


class Preprocessor(tf.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: TextSettings,
        views: Sequence[View],
        tokenizer: tf.Module | None = None,
    ) -> None:
        super().__init__()
        self._start_id, self._end_id = vocabulary.start_id, vocabulary.end_id
        self._separators = vocabulary.separators
        self._settings = settings
        self._views = tuple(views)
        self.tokenizer = tokenizer or build_tokenizer(vocabulary)
        self._graph = tf.function(self.__call__, input_signature=RAW_INPUTS, autograph=False)
        self._is_unused = True

    @classmethod
    def of(cls, pretrained: Pretrained, settings: TextSettings, views: Sequence[View]) -> Self:
        """Refuses a checkpoint whose own tokenizer gives other ids."""
        return cls(pretrained.vocabulary, settings, views, checked_tokenizer(pretrained))

    def __call__(
        self, response: tf.Tensor, context: tf.Tensor
    ) -> dict[View, tuple[tf.RaggedTensor, tf.RaggedTensor]]:
        """Ids and roles [rows, tokens] of each view.

        `response` is [rows]. `context` is [rows, turns], oldest first, with "" for no turn.
        """
        with tf.device("CPU"):
            response, turns = self._clean(response), self._turns(context)
            lay_out = self._as_in_paper if self._settings.layout == "paper" else self._by_turns
            return {view: lay_out(view, response, turns) for view in self._views}

    def padded(self, response: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        """A network's inputs, from raw strings."""
        inputs = {}
        for view, (ids, roles) in self(response, context).items():
            inputs[f"{view}_tokens"] = ids.to_tensor()
            inputs[f"{view}_roles"] = roles.to_tensor(PADDING)
        return inputs

    def rows(self, examples: Sequence[Example]) -> list[TokenRow]:
        rows: list[TokenRow] = []
        # Tracing takes a second, which a command that predicts a few rows would never win back.
        run = self if self._is_unused and len(examples) <= _CHUNK_ROWS else self._graph
        self._is_unused = False
        for start in range(0, len(examples), _CHUNK_ROWS):
            views = run(*raw_inputs(examples[start : start + _CHUNK_ROWS]))
            columns = [map(Tokens, _split(ids), _split(roles)) for ids, roles in views.values()]
            rows.extend(dict(zip(views, row, strict=True)) for row in zip(*columns, strict=True))
        return rows

    def _clean(self, texts: tf.Tensor, *, keep_end: bool = False) -> tf.Tensor:
        texts = valid_text(texts)
        excess = tf.maximum(tf.strings.length(texts, unit="UTF8_CHAR") - MAX_CHARACTERS, 0)
        start = excess if keep_end else tf.zeros_like(excess)
        texts = tf.strings.substr(
            texts, start, tf.fill(tf.shape(start), MAX_CHARACTERS), unit="UTF8_CHAR"
        )
        return apply_rules(texts, self._settings.rules)

    def _turns(self, context: tf.Tensor) -> tf.RaggedTensor:
        """The newest turns that have any text once cleaned, oldest first."""
        keep_end = self._settings.layout == "turns"
        turns = _turns_with_text(context, lambda texts: self._clean(texts, keep_end=keep_end))
        # Every turn takes a token at least, so no more than `max_length` can ever be read.
        wanted = self._settings.turns
        return keep_last(turns, self._settings.max_length if wanted == "all" else wanted)

    def _as_in_paper(
        self, view: View, response: tf.Tensor, turns: tf.RaggedTensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """The response, then the turns newest first, joined by spaces and cut from the end."""
        context = tf.strings.reduce_join(turns[:, ::-1], axis=1, separator=" ")
        texts = {
            "response": response,
            "context": context,
            "conversation": tf.strings.strip(response + " " + context),
        }
        ids = self.tokenizer(texts[view])[:, : self._settings.max_length - 2]
        ids = _join(_repeat(self._start_id, ids), ids, _repeat(self._end_id, ids))
        return ids, _role(CONTEXT if view == "context" else RESPONSE, ids)

    def _by_turns(
        self, view: View, response: tf.Tensor, turns: tf.RaggedTensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Separated turns, oldest first, then the response. The oldest context is cut first."""
        length = self._settings.max_length
        if view == "context":
            before = keep_last(self._turn_ids(turns), length - 1)
            closing = _repeat(self._end_id, before, times=before.row_lengths() == 0)
            ids = _join(_repeat(self._start_id, before), before, closing)
            return ids, _role(CONTEXT, ids)
        reply = self.tokenizer(response)[:, : length - 2]
        start, reply = _repeat(self._start_id, reply), _join(reply, _repeat(self._end_id, reply))
        if view == "response":
            ids = _join(start, reply)
            return ids, _role(RESPONSE, ids)
        room = length - reply.row_lengths() - self._separators
        before = keep_last(self._turn_ids(turns), tf.where(room > 1, room, 0))
        has_context = before.row_lengths() > 0
        if self._separators == 2:
            before = _join(before, _repeat(self._end_id, before, times=has_context))
        start_role = start.with_values(tf.where(has_context, CONTEXT, RESPONSE))
        roles = _join(start_role, _role(CONTEXT, before), _role(RESPONSE, reply))
        return _join(start, before, reply), roles

    def _turn_ids(self, turns: tf.RaggedTensor) -> tf.RaggedTensor:
        """Each row's turns end to end, with a separator after each."""
        ids = self.tokenizer(turns.values)
        return turns.with_values(_join(ids, _repeat(self._end_id, ids))).merge_dims(1, 2)


def clean_whole(
    response: tf.Tensor, context: tf.Tensor, rules: Sequence[Rule], wanted: int | str
) -> tuple[tf.Tensor, tf.RaggedTensor]:
    """The response and the `wanted` turns, uncut. A graph that asks twice does the work once."""
    turns = _turns_with_text(context, lambda texts: apply_rules(valid_text(texts), rules))
    newest = turns if wanted == "all" else keep_last(turns, wanted)
    return apply_rules(valid_text(response), rules), newest


def _turns_with_text(
    context: tf.Tensor, clean: Callable[[tf.Tensor], tf.Tensor]
) -> tf.RaggedTensor:
    turns = tf.ragged.boolean_mask(context, context != "")
    turns = turns.with_values(clean(turns.values))
    return tf.ragged.boolean_mask(turns, turns != "")


def require_same_rows(response: tf.Tensor, context: tf.Tensor) -> None:
    rows = tf.shape(response)[0], tf.shape(context)[0]
    tf.debugging.assert_equal(*rows, "context needs one row for each response")


def valid_text(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="replace")


def apply_rules(texts: tf.Tensor, rules: Sequence[Rule]) -> tf.Tensor:
    for pattern, replacement in rules:
        if (pattern, replacement) == COMPOSE_ACCENTS:
            texts = text.normalize_utf8(texts, "NFC")
        else:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def raw_inputs(examples: Sequence[Example]) -> tuple[tf.Tensor, tf.Tensor]:
    width = max((len(example.context) for example in examples), default=0)
    context = [[*row.context, *[""] * (width - len(row.context))] for row in examples]
    return (
        tf.constant([example.response for example in examples], tf.string),
        tf.constant(context, tf.string, shape=[len(examples), width]),
    )


def _split(rows: tf.RaggedTensor) -> list[np.ndarray]:
    return np.split(rows.values.numpy(), rows.row_splits.numpy()[1:-1])


def keep_last(rows: tf.RaggedTensor, count: tf.Tensor | int) -> tf.RaggedTensor:
    """The end of each row; `count` may differ by row."""
    starts = tf.maximum(rows.row_starts(), rows.row_limits() - count)
    return tf.gather(rows.values, tf.ragged.range(starts, rows.row_limits()))


def _repeat(token: int, like: tf.RaggedTensor, *, times: tf.Tensor | int = 1) -> tf.RaggedTensor:
    lengths = tf.zeros_like(like.row_lengths()) + tf.cast(times, tf.int64)
    values = tf.fill([tf.reduce_sum(lengths)], token)
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)


def _role(role: int, ids: tf.RaggedTensor) -> tf.RaggedTensor:
    return ids.with_values(tf.fill(tf.shape(ids.values), role))


def _join(*parts: tf.RaggedTensor) -> tf.RaggedTensor:
    """Concatenate row by row. `tf.concat` does too, with many times the ops to trace."""
    owners = tf.concat([part.value_rowids() for part in parts], 0)
    values = tf.concat([part.values for part in parts], 0)
    order = tf.argsort(owners, stable=True)
    splits = tf.add_n([part.row_splits for part in parts])
    return tf.RaggedTensor.from_row_splits(tf.gather(values, order), splits, validate=False)
