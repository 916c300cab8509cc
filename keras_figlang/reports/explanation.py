"""Which words and turns moved a prediction, found by taking each away."""

import math
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import re2

from keras_figlang.data.cleaning import EMPTY, UNSPACED
from keras_figlang.data.examples import Example
from keras_figlang.data.spelling import number, truth
from keras_figlang.data.targets import Score, positive_output
from keras_figlang.errors import InputError
from keras_figlang.reports.wording import printable, shortened
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.predictor import Predictor

# These bound the work. A longer text is taken away in runs of several words.
MAX_PIECES = 150
MAX_EXPLAINED_TURNS = 20
_BAR_WIDTH = 16
# Where a script has no spaces, a character with its marks stands in for a word.
_WORD = re2.compile(rf"[{UNSPACED}]\pM*|[^ {UNSPACED}]+")
Reading = Literal["alone", "only in context", "only alone", "neither"]


@dataclass(frozen=True)
class Effect:
    text: str
    # The value with this text, less the value without it.
    effect: float


@dataclass(frozen=True)
class Explanation:
    """`value` is the probability of `label`, or the score. `alone` is that without context."""

    prediction: dict[str, Any]
    label: str | None
    value: float
    alone: float
    # Where the run gives `label`. None for a score.
    reading: Reading | None
    words: list[Effect]
    turns: list[Effect]


class Occlusion:
    """The `examples` to predict: a conversation whole, alone, and without each word and turn."""

    def __init__(self, heads: Heads, example: Example, label: object = None) -> None:
        """By default it explains the positive class, or of more labels the one that leads."""
        if error := heads.error(example.response):
            raise InputError(f"The text to explain is empty{' once cleaned' * (error != EMPTY)}.")
        if label is not None and len(heads.targets) > 1:
            raise InputError("--label goes with one head. Pick it with --label-column.")
        response, turns = (
            " ".join(unicodedata.normalize("NFC", example.response).split()),
            example.context,
        )
        spans = _word_spans(response)
        explained = range(max(0, len(turns) - MAX_EXPLAINED_TURNS), len(turns))
        self._heads, self._label = heads, label
        self._words = [response[start:end] for start, end in spans]
        self._turns = [turns[n] for n in explained]
        self.examples = [
            example,
            replace(example, context=()),
            *(replace(example, response=response[:start] + response[end:]) for start, end in spans),
            *(replace(example, context=turns[:n] + turns[n + 1 :]) for n in explained),
        ]

    def explanations(self, outputs: np.ndarray) -> dict[str, Explanation]:
        """By head, from the outputs for `examples`."""
        return {
            name: _explanation(
                self._heads.predictors[name], own, self._words, self._turns, self._label
            )
            for name, own in self._heads.split(outputs).items()
        }


def explain(heads: Heads, example: Example, label: object = None) -> dict[str, Explanation]:
    occlusion = Occlusion(heads, example, label)
    return occlusion.explanations(heads.predict(occlusion.examples))


def _explanation(
    predictor: Predictor, outputs: np.ndarray, pieces: list[str], turns: list[str], label: object
) -> Explanation:
    target, decided = predictor.target, predictor.decide(outputs)
    name, reading, values = None, None, decided[:, 0]
    if not isinstance(target, Score):
        if (index := positive_output(target)) is None:
            index = int(np.argmax(outputs[0] + decided[0]))
        name = target.names[index] if label is None else target.name(label, "--label")
        index = target.names.index(name)
        values, reading = outputs[:, index], _reading(*decided[:2, index].astype(bool))
    elif label is not None:
        raise InputError("--label does not apply to a run that predicts a score.")
    whole, alone, *rest = values.tolist()
    texts = [*pieces, *turns]
    effects = [
        Effect(text, round(whole - left, 6) + 0.0) for text, left in zip(texts, rest, strict=True)
    ]
    return Explanation(
        prediction=target.describe(outputs[0], decided[0]),
        label=name,
        value=round(whole, 6),
        alone=round(alone, 6),
        reading=reading,
        words=effects[: len(pieces)],
        turns=effects[len(pieces) :],
    )


def format_explanation(found: Explanation, label_column: str | None = None) -> str:
    name = found.label or ""
    # "1" or "true" says little on its own.
    if label_column and (truth(name) is not None or number(name) is not None):
        name = f"{label_column} = {name}"
    subject = f"probability of {printable(name)}" if name else "score"
    answer = next(iter(found.prediction.values()))
    shown = ", ".join(map(str, answer)) or "no labels" if isinstance(answer, list) else str(answer)
    lines = [f"Prediction: {printable(shown)}", f"The {subject} is {found.value:.3f}."]
    context_counts = found.alone != found.value or any(turn.effect for turn in found.turns)
    if context_counts:
        lines[1] = f"The {subject} is {found.value:.3f} in context, and {found.alone:.3f} alone."
    if found.label and found.reading:
        lines.append(_verdict(found.reading, context_counts).format(printable(name)))
    if found.turns and not context_counts:
        lines.append("This run makes no use of that context.")
    largest = max(0.05, *(abs(each.effect) for each in (*found.words, *found.turns)))
    for title, effects in (("word", found.words), ("turn, oldest first,", found.turns)):
        if effects:
            lines += ["", f"What each {title} adds to the {subject}:"]
        for each in effects:
            bar = "+-"[each.effect < 0] * round(_BAR_WIDTH * abs(each.effect) / largest)
            text = shortened(printable(each.text), 70)
            lines.append(f"  {each.effect:+.3f}  {bar:<{_BAR_WIDTH}}  {text}")
    return "\n".join(lines)


def _word_spans(text: str) -> list[tuple[int, int]]:
    words = [match.span() for match in _WORD.finditer(text)]
    size = math.ceil(len(words) / MAX_PIECES)
    runs = (words[start : start + size] for start in range(0, len(words), size))
    return [(run[0][0], run[-1][1]) for run in runs]


def _reading(in_context: bool, alone: bool) -> Reading:
    if in_context:
        return "alone" if alone else "only in context"
    return "only alone" if alone else "neither"


def _verdict(reading: Reading, has_context: bool) -> str:
    return {
        "alone": "It reads as {} alone" + (", and in its context." if has_context else "."),
        "only in context": "It reads as {} only in its context.",
        "only alone": "It reads as {} alone, but not in its context.",
        "neither": "It does not read as {} alone" + (" or in its context." if has_context else "."),
    }[reading]
