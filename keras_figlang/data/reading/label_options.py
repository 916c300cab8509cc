"""What a user says about their labels, in place of what would be inferred."""

from dataclasses import dataclass
from typing import Literal, get_args

from keras_figlang.errors import InputError

Kind = Literal["classes", "label-set", "score"]
METRICS = ("macro_f1", "f1", "accuracy", "micro_f1", "rmse", "mae")


@dataclass(frozen=True)
class LabelOptions:
    kind: Kind | None = None
    # Which of two classes is the positive one.
    positive: str | int | float | None = None
    # What models and thresholds are chosen by.
    metric: str | None = None
    keep_rare_labels: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("kind", get_args(Kind)), ("metric", METRICS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(choices)}.")

    def __bool__(self) -> bool:
        return self != LabelOptions()
