"""A trained recipe: a weighted sum of models, and the thresholds that turn it into decisions."""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from keras_figlang.data.cleaning import EMPTY, NOTHING_LEFT, Rule, cleaner
from keras_figlang.data.examples import Example
from keras_figlang.data.targets import DEFAULT_THRESHOLD, Classes, Score, Target
from keras_figlang.errors import InputError
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.calibration import Calibration
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.operating_point import OperatingPoint
from keras_figlang.runs.prevalence import Prevalence, shares_by_output
from keras_figlang.runs.traffic import Traffic

log = logging.getLogger(__name__)

# Raw conversations to outputs [rows, outputs]: probabilities, or a score.
Outputs = Callable[[Sequence[Example]], np.ndarray]


class Member(ABC):
    """One trained model."""

    @property
    def family(self) -> type["Member"]:
        """The class whose `together` runs it."""
        return type(self)

    @property
    def rules(self) -> Sequence[Rule]:
        """The cleaning that it was trained with."""
        return ()

    @classmethod
    @abstractmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        """The weighted sum of members of this class, which may share work.

        With `training`, they may also use its precision and its cache, which is faster.
        """


class SeparateMember(Member):
    """A model that shares no work with others."""

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> np.ndarray: ...

    @classmethod
    def together(
        cls, members: list[tuple[float, Any]], target: Target, training: Execution | None
    ) -> Outputs:
        return lambda examples: np.sum(
            [weight * model.predict(examples) for weight, model in members], axis=0
        )


@dataclass(frozen=True, eq=False)
class Predictor:
    """What a trained recipe predicts with: a weighted sum of models.

    Args:
        target: What the outputs mean.
        members: The models, with weights that sum to one.
        thresholds: One for each output.

    Example:
        Predictor.fuse([first, second], [0.5, 0.5])
    """

    target: Target
    members: list[tuple[float, Member]]
    thresholds: np.ndarray
    # Set while a run predicts rows that it trains or validates on.
    training: Execution | None = None
    # Applied to the members' sum. The thresholds are then in its terms.
    calibration: Calibration | None = None
    # A finished run's file of held-out outputs and labels.
    held_out: Path | None = None
    is_tuned: bool = False

    @classmethod
    def of(cls, target: Target, member: Member) -> Self:
        return cls(target, [(1.0, member)], np.full(target.outputs, DEFAULT_THRESHOLD))

    @classmethod
    def fuse(cls, parts: Sequence["Predictor"], shares: Sequence[float]) -> Self:
        """The weighted mean of the parts' outputs, and of their thresholds."""
        members = [
            (share * weight, member)
            for share, part in zip(shares, parts, strict=True)
            for weight, member in part.members
        ]
        thresholds = np.average([part.thresholds for part in parts], axis=0, weights=shares)
        return cls(parts[0].target, members, thresholds)

    def predict(self, examples: Sequence[Example]) -> np.ndarray:
        """Outputs [rows, outputs], in the order of `examples`."""
        total = np.zeros((len(examples), self.target.outputs), np.float32)
        for outputs in self._groups if examples else ():
            total += outputs(examples)
        if self.calibration is None or isinstance(self.target, Score):
            return total
        return self.calibration.apply(self.target, total)

    def error(self, text: str) -> str | None:
        """Why a post should get no prediction: no member would read anything of it."""
        # No rule removes a plain word, and cleaning is slow beside a quick model.
        if any(map(str.isalpha, text.split(" "))):
            return None
        if not text.strip():
            return EMPTY
        return None if any(clean(text) for clean in self._cleaners) else NOTHING_LEFT

    @cached_property
    def cleanings(self) -> list[tuple[Rule, ...]]:
        """The distinct rules of the members that have any weight."""
        members = (member for weight, member in self.members if weight > 0)
        return sorted({tuple((old, new) for old, new in member.rules) for member in members})

    @cached_property
    def _cleaners(self) -> list[Callable[[str], str]]:
        return list(map(cleaner, self.cleanings))

    def calibrated(self, calibration: Calibration | None) -> Self:
        """The thresholds go through the same map, so no decision changes."""
        if calibration is None or isinstance(self.target, Score):
            return self
        # Of classes, only the ratios count, and a threshold may be above 1.
        total = self.thresholds.sum() if isinstance(self.target, Classes) else 1
        thresholds = calibration.apply(self.target, self.thresholds / total)
        return replace(self, calibration=calibration, thresholds=thresholds)

    def at_shares(self, shares: Mapping[int, float]) -> Self:
        """Only the probabilities move, and only if it is known what shares they were for."""
        if not shares or self.calibration is None or isinstance(self.target, Score):
            return self
        return replace(self, calibration=self.calibration.at_shares(self.target, shares))

    def at_operating_point(self, point: OperatingPoint | None) -> Self:
        if point is None:
            return self
        return replace(
            self.at_shares(point.shares), thresholds=np.array(point.thresholds), is_tuned=True
        )

    def at_prevalence(self, prevalence: Prevalence | None) -> Self:
        """For traffic with other shares: the probabilities move, and the thresholds are new."""
        if prevalence is None:
            return self
        if self.is_tuned:
            raise InputError(
                "This run is tuned, and --prevalence would undo that. Give --prevalence to "
                "figlang tune instead."
            )
        shares = shares_by_output(prevalence, self.target)
        if self.calibration is None or isinstance(self.target, Score):
            raise InputError(
                "This model does not record how common its labels were, as it is from an earlier "
                "release or another library. To use --prevalence, train a new run, such as one "
                "--from this."
            )
        moved = self.at_shares(shares)
        if self.held_out is None or not self.held_out.exists():
            log.warning(
                "This run has no held-out outputs to choose a threshold on, so it may flag too "
                "few posts. Run its train command again, which adds them and trains nothing."
            )
            return moved
        with open_arrays(self.held_out) as arrays:
            traffic = Traffic.of(self.target, arrays, self.calibration, shares)
        thresholds = traffic.best_thresholds(self.thresholds, shares)
        for number, (name, expected) in enumerate(traffic.by_label(thresholds).items()):
            if number in shares:
                log.info(
                    "With %r at %.3g%% of posts, expect a precision of about %.0f%% and a recall "
                    "of about %.0f%% (from %d held-out rows).",
                    name,
                    *(100 * x for x in (shares[number], expected["precision"], expected["recall"])),
                    len(traffic.outputs),
                )
        return replace(moved, thresholds=thresholds)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self.target.decide(outputs, self.thresholds)

    @cached_property
    def members_by_class(self) -> dict[Any, list[tuple[float, Any]]]:
        """Those that have any weight."""
        groups = defaultdict(list)
        for weight, member in self.members:
            if weight > 0:
                groups[member.family].append((weight, member))
        return dict(groups)

    @cached_property
    def _groups(self) -> list[Outputs]:
        return [
            kind.together(members, self.target, self.training)
            for kind, members in self.members_by_class.items()
        ]
