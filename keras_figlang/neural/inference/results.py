"""From the members' outputs to what an export answers, in TensorFlow ops."""

from typing import Self

import tensorflow as tf
from pydantic import BaseModel

from keras_figlang.data.cleaning import EMPTY, NOTHING_LEFT, Rule
from keras_figlang.data.targets import LABEL_SEPARATOR, Classes, Score, Target
from keras_figlang.neural.text.preprocessing import apply_rules, valid_text
from keras_figlang.runs.calibration import MARGIN, Calibration
from keras_figlang.runs.predictor import Predictor


class Results(BaseModel, frozen=True):
    """All of a `Predictor` but its members."""

    target: Target
    thresholds: tuple[float, ...]
    calibration: Calibration | None
    cleanings: tuple[tuple[Rule, ...], ...]

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        return cls(
            target=predictor.target,
            thresholds=predictor.thresholds.tolist(),
            calibration=predictor.calibration,
            cleanings=tuple(predictor.cleanings),
        )

    def __call__(self, outputs: tf.Tensor, response: tf.Tensor) -> dict[str, tf.Tensor]:
        """`outputs` [rows, outputs] are the weighted sum of the members'."""
        errors, target = self._errors(response), self.target
        scored = errors == ""
        if isinstance(target, Score):
            score = self.numbers(outputs)["score"]
            return {"score": tf.where(scored, score, float("nan")), "error": errors}
        probabilities = self.numbers(tf.cast(outputs, tf.float64))["probabilities"]
        return {
            "probabilities": tf.where(scored[:, None], tf.cast(probabilities, tf.float32), 0.0),
            "label": tf.where(scored, self._label(probabilities, tf.constant(target.names)), ""),
            "error": errors,
        }

    def numbers(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        if isinstance(self.target, Score):
            return {"score": tf.clip_by_value(outputs[:, 0], self.target.low, self.target.high)}
        return {"probabilities": self._calibrated(outputs)}

    def _errors(self, response: tf.Tensor) -> tf.Tensor:
        """As `Predictor.error`, with "" for none."""
        texts = valid_text(response)
        readable = tf.reduce_any([apply_rules(texts, rules) != "" for rules in self.cleanings], 0)
        blank = tf.strings.regex_full_match(texts, r"[\s\v\x1c-\x1f\x{85}\p{Z}]*")
        return tf.where(readable, "", tf.where(blank, EMPTY, NOTHING_LEFT))

    def _calibrated(self, outputs: tf.Tensor) -> tf.Tensor:
        if self.calibration is None:
            return outputs
        inside = tf.clip_by_value(outputs, MARGIN, 1 - MARGIN)
        one_of = isinstance(self.target, Classes)
        logits = tf.math.log(inside if one_of else inside / (1 - inside))
        logits = self.calibration.slope * logits + self.calibration.shifts
        return tf.nn.softmax(logits) if one_of else tf.nn.sigmoid(logits)

    def _label(self, probabilities: tf.Tensor, names: tf.Tensor) -> tf.Tensor:
        thresholds = tf.constant(self.thresholds, tf.float64)
        if isinstance(self.target, Classes):
            return tf.gather(names, tf.argmax(probabilities / thresholds, axis=-1))
        given = tf.ragged.boolean_mask(
            tf.broadcast_to(names, tf.shape(probabilities)), probabilities > thresholds
        )
        return tf.strings.reduce_join(given, axis=1, separator=LABEL_SEPARATOR)
