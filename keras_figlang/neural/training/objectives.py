"""What a network is trained to output, for each kind of target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import measure
from keras_figlang.data.targets import Classes, LabelSet, Score, Target, output_spans, soft_labels
from keras_figlang.neural.models.heads import activate
from keras_figlang.neural.specs.settings import Tensor

_SHUFFLES, _LEAST_GAIN = 50, 0.005


class SoftTargets(NamedTuple):
    """`gold` and `weights`: [rows, logits]. `teacher`: [rows, outputs]. `has_teacher`: [rows]."""

    gold: Tensor
    weights: Tensor
    teacher: Tensor
    has_teacher: Tensor


@dataclass(frozen=True)
class Objective:
    target: Target
    # One more than the target's outputs with the "None" label.
    logits: int

    def soft_targets(
        self, examples: Sequence[Example], class_weighting: float = 0.0, teacher_share: float = 0.0
    ) -> SoftTargets:
        gold = soft_labels(self.target, examples, teacher_share)
        if self.logits > self.target.outputs:
            gold = np.column_stack([gold, (1 - gold).prod(axis=1)])
        no_teacher = (0.0,) * self.target.outputs
        arrays = (
            gold,
            self.target.loss_weights(gold, class_weighting),
            [row.teacher or no_teacher for row in examples],
            [row.teacher is not None for row in examples],
        )
        return SoftTargets(*(np.asarray(array, np.float32) for array in arrays))

    def loss(self, targets: SoftTargets, logits: Tensor) -> Tensor:
        """Each row's loss on its gold label, plus its squared distance from any teacher."""
        errors = activate(self.target, logits) - targets.teacher
        if isinstance(self.target, Classes):
            losses = -targets.gold * tf.nn.log_softmax(logits)
        elif isinstance(self.target, LabelSet):
            losses = tf.nn.sigmoid_cross_entropy_with_logits(targets.gold, logits) / self.logits
        else:
            losses = tf.square(logits - targets.gold / self.target.spread)
            errors /= self.target.spread
        distance = tf.reduce_mean(tf.square(errors), -1)
        return tf.reduce_sum(losses * targets.weights, -1) + distance * targets.has_teacher

    @property
    def metric(self) -> str:
        return self.target.metric

    def score(self, targets: SoftTargets, logits: np.ndarray) -> float:
        decided = self.target.decide(np.asarray(activate(self.target, logits)))
        return measure(self.target, targets.gold[:, : self.target.outputs], decided)

    def at_chance(self, targets: SoftTargets, logits: np.ndarray) -> list[bool]:
        """For each head, whether its logits would suit other rows about as well."""
        random = np.random.default_rng(0)
        own, *shuffled = (
            np.mean(self.loss(targets, each))
            for each in (logits, *(random.permutation(logits) for _ in range(_SHUFFLES)))
        )
        # On few rows, luck alone gains more than the least that counts.
        margin = max(_LEAST_GAIN * np.mean(shuffled), 2 * np.std(shuffled))
        return [bool(own >= np.mean(shuffled) - margin)]

    def starting_bias(self, targets: SoftTargets) -> np.ndarray | None:
        """The best constant output. A bias would take epochs to get there."""
        if isinstance(self.target, Classes):
            return None
        mean = np.average(targets.gold, axis=0, weights=targets.weights)
        if isinstance(self.target, Score):
            return mean / self.target.spread
        share = mean.clip(1e-3, 1 - 1e-3)
        return np.log(share / (1 - share))


class MultiHeadObjective:
    """The sum of the heads' losses. A row weighs nothing in a head for which it has no label."""

    # The heads' own metrics have no common scale.
    metric = "loss"

    def __init__(self, targets: Sequence[Target]) -> None:
        self._heads = [Objective(target, target.outputs) for target in targets]
        self._spans = output_spans(targets)

    def soft_targets(
        self, examples: Sequence[Example], class_weighting: float = 0.0, teacher_share: float = 0.0
    ) -> tuple[SoftTargets, ...]:
        heads = []
        for number, head in enumerate(self._heads):
            rows = [row.for_head(number) for row in examples]
            labelled = [n for n, row in enumerate(rows) if row.label is not None]
            own = head.soft_targets([rows[n] for n in labelled], class_weighting)
            # Halfway between an equal say for each label and for each head.
            weight = (len(rows) / len(labelled)) ** 0.5
            # As a mean over its labels, a label set's loss would be lost among the others.
            weight *= head.logits if isinstance(head.target, LabelSet) else 1
            own = own._replace(weights=own.weights * weight)
            heads.append(
                SoftTargets(*(np.zeros((len(rows), *each.shape[1:]), np.float32) for each in own))
            )
            for whole, part in zip(heads[-1], own, strict=True):
                whole[labelled] = part
        return tuple(heads)

    def loss(self, targets: Sequence[SoftTargets], logits: Tensor) -> Tensor:
        heads = zip(self._heads, targets, self._spans, strict=True)
        return tf.add_n([head.loss(own, logits[:, span]) for head, own, span in heads])

    def score(self, targets: Sequence[SoftTargets], logits: np.ndarray) -> float:
        return float(np.mean(self.loss(targets, logits)))

    def at_chance(self, targets: Sequence[SoftTargets], logits: np.ndarray) -> list[bool]:
        found = []
        for head, own, span in zip(self._heads, targets, self._spans, strict=True):
            labelled = own.weights.any(axis=1)
            rows = SoftTargets(*(each[labelled] for each in own))
            found += head.at_chance(rows, logits[labelled, span])
        return found

    def starting_bias(self, targets: Sequence[SoftTargets]) -> np.ndarray:
        biases = (
            np.zeros(head.logits) if (bias := head.starting_bias(own)) is None else bias
            for head, own in zip(self._heads, targets, strict=True)
        )
        return np.concatenate(list(biases))
