"""What every recipe provides, and what it is given."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, InstanceOf, SerializeAsAny

from keras_figlang.data.copies import CopyKeys, copy_keys
from keras_figlang.data.examples import Example
from keras_figlang.data.splits import apart_from
from keras_figlang.data.targets import DEFAULT_THRESHOLD, Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.runs.arrays import cached_outputs
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.settings_model import SettingsModel
from keras_figlang.runs.stage import Stage

# A recipe's settings, as a file holds them.
Fields = dict[str, Any]
CountOrAll = Annotated[int, Field(ge=0)] | Literal["all"]
Strength = Annotated[float, Field(ge=0, le=1)]
# A small student's aim on a labelled row is this far from the gold label to the teacher's output.
TEACHER_SHARE = 0.5
# Every subclass of `Recipe` that has been imported, by its kind.
KINDS: dict[str, type["Recipe"]] = {}


@dataclass(frozen=True)
class TrainingData:
    """All that a recipe may learn from. `validation` is for choosing, never for fitting."""

    target: Target
    train: Sequence[Example]
    validation: Sequence[Example]
    seed: int
    unlabelled: Sequence[Example] = ()
    # The user's dev and test rows, without labels. They are here only to be kept out of pools.
    reserved: Sequence[Example] = ()
    # Those of them that are for testing.
    test: Sequence[Example] = ()
    copy_keys: CopyKeys = copy_keys
    # Whether other models are trained on most of the same rows.
    is_fold: bool = False
    # By label column, if the rows have a label for each. `target` is then the first one's.
    heads: Mapping[str, Target] = field(default_factory=dict)
    # Of one head's data: that of all the heads, and this one's number.
    shared: "tuple[TrainingData, int] | None" = None
    # A finished adaptation to the task's text, from whose weights fine-tuning starts.
    adaptation: Stage | None = None

    @property
    def by_head(self) -> Mapping[str, Target]:
        return self.heads or {"": self.target}

    @property
    def targets(self) -> list[Target]:
        return list(self.by_head.values())

    @property
    def fair_rows(self) -> list[Example]:
        """The training and validation rows after the suggested ones, which come first."""
        return [row for row in (*self.train, *self.validation) if not row.is_suggested]

    def for_head(self, number: int) -> "TrainingData":
        train, validation = (
            [own for row in rows if (own := row.for_head(number)).label is not None]
            for rows in (self.train, self.validation)
        )
        target, shared = self.targets[number], (self, number)
        return replace(
            self, target=target, train=train, validation=validation, heads={}, shared=shared
        )

    def poolable(self, rows: Sequence[Example]) -> list[Example]:
        """Those that may serve as unlabelled text: no validation or test post is among them."""
        return apart_from([*self.validation, *self.reserved], rows, self.copy_keys)

    @property
    def fitted_rows(self) -> list[Example]:
        """The training rows, and the unlabelled ones for which a teacher has given outputs."""
        return [*self.train, *(row for row in self.unlabelled if row.teacher is not None)]


class HeldOut(NamedTuple):
    """Outputs for rows that no model was fitted on, and the thresholds that go with them.

    The rows are the last of `[*data.train, *data.validation]`: the validation rows at least.
    """

    outputs: np.ndarray
    thresholds: np.ndarray

    def gold(self, data: TrainingData) -> np.ndarray:
        return data.target.encode([*data.train, *data.validation][-len(self.outputs) :])

    def last(self, rows: int) -> "HeldOut":
        return self._replace(outputs=self.outputs[-rows:])

    def visible(self, hidden: np.ndarray | None) -> np.ndarray:
        """A mask of the rows, without the validation rows that `hidden` marks."""
        marks = np.zeros(0, bool) if hidden is None else hidden
        return ~np.pad(marks, (len(self.outputs) - len(marks), 0))


@dataclass(frozen=True)
class PlannedStage:
    """One piece of work, and about how long it will take."""

    work: str
    rows: int
    seconds: float
    # Headings and their text, for the top of the plan.
    details: dict[str, str] = field(default_factory=dict)
    path: tuple[str, ...] = ()
    # Stages that have the same key are one piece of work, done once for all their rows.
    shared_key: str | None = None
    shared_rows: frozenset[Hashable] = frozenset()

    def under(self, name: str) -> "PlannedStage":
        return replace(self, path=(name, *self.path))


class Recipe(SettingsModel, frozen=True):
    """A description of how to train, and the base class of every recipe.

    A subclass that gives `kind` a default is known by it in recipe files and runs. Files may leave
    fields out, so a field's default never changes once released.

    Args:
        kind: The name of the subclass in a recipe file.

    Example:
        >>> from keras_figlang import KFold, Linear
        >>> [part.kind for part in KFold(Linear()).walk()]
        ['k-fold', 'linear']
    """

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "kind" in inspect.get_annotations(cls):
            kind = cls.model_fields["kind"].default
            # A notebook may define a class again.
            if KINDS.get(kind, cls).__module__ != cls.__module__:
                raise InputError(f"{KINDS[kind].__module__} has a recipe of the kind {kind!r}.")
            KINDS[kind] = cls

    @classmethod
    def part_fields(cls) -> list[str]:
        """Those that are declared as a `Part`, or as a list of them."""
        return [
            name
            for name, field in cls.model_fields.items()
            if field.annotation in (Recipe, list[Part])
        ]

    @property
    def parts(self) -> Sequence["Recipe"]:
        """The recipes that this one wraps. The first is the one that it is named after."""
        values = (getattr(self, name) for name in self.part_fields())
        return [part for each in values for part in (each if isinstance(each, list) else [each])]

    def map_parts(self, change: Callable[["Recipe"], "Recipe"]) -> Self:
        values = {name: getattr(self, name) for name in self.part_fields()}
        return self.replace(
            **{
                name: list(map(change, value)) if isinstance(value, list) else change(value)
                for name, value in values.items()
            }
        )

    def walk(self) -> Iterator["Recipe"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def short_name(self) -> str:
        """Names the run's default folder."""
        return self.parts[0].short_name if self.parts else self.kind

    @property
    def paper_row(self) -> str | None:
        """The row of the paper's table that this recipe's score compares with."""
        return self.parts[0].paper_row if self.parts else None

    @property
    def learns_from_teacher(self) -> bool:
        return any(part.learns_from_teacher for part in self.parts)

    @property
    def reads_unlabelled(self) -> bool:
        return any(part.reads_unlabelled for part in self.parts)

    @property
    def chooses_on_validation(self) -> bool:
        """Whether it has thresholds or fusion weights, which `held_out` can choose again."""
        return any(part.chooses_on_validation for part in self.parts)

    @property
    def has_folds(self) -> bool:
        return any(part.has_folds for part in self.parts)

    @property
    def has_seen_the_rows(self) -> bool:
        """Whether it was trained elsewhere, so that no row can be held out from it."""
        return False

    def check(self, task: Task) -> None:
        """Refuse a task that the recipe cannot do. Reads and downloads nothing."""
        for part in self.parts:
            part.check(task)

    @abstractmethod
    def plan(self, data: TrainingData, execution: Execution) -> list[PlannedStage]:
        """List the work, and refuse what cannot be done, without doing any of it."""

    @abstractmethod
    def fit(self, data: TrainingData, stage: Stage, execution: Execution) -> None:
        """Finish `stage`, going on from whatever an earlier attempt left there."""

    @abstractmethod
    def load(self, target: Target, stage: Stage) -> Predictor:
        """The predictor of a finished stage. Reads nothing outside the run."""

    def outputs(
        self, rows: Sequence[Example], target: Target, stage: Stage, execution: Execution
    ) -> np.ndarray:
        """A finished stage's outputs for rows that a later stage of the same run needs."""
        return replace(self.load(target, stage), training=execution).predict(rows)

    def held_out(
        self,
        data: TrainingData,
        stage: Stage,
        execution: Execution,
        hidden: np.ndarray | None = None,
    ) -> HeldOut:
        """Of a finished stage.

        With `hidden`, a mask of the validation rows, every threshold and fusion weight is chosen
        again without those rows, so that their score is fair.
        """
        outputs = cached_outputs(
            stage.folder / "validation.npz",
            lambda: self.outputs(data.validation, data.target, stage, execution),
        )
        return HeldOut(outputs, np.full(data.target.outputs, DEFAULT_THRESHOLD))


# A field that holds a recipe of any kind.
Part = SerializeAsAny[InstanceOf[Recipe]]
