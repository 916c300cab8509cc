"""How common the labels are in a user's own traffic."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

from keras_figlang.data.spelling import number
from keras_figlang.data.targets import Classes, LabelSet, Target, positive_output
from keras_figlang.errors import InputError

# The positive class's share, or shares by label.
Prevalence = float | Mapping[str, float]


def parse_share(typed: str) -> float | None:
    """From "0.05" or "5%". None if it is no number."""
    value = number(typed.strip().removesuffix("%"))
    return value / 100 if value is not None and "%" in typed else value


def parse_prevalence(typed: Sequence[str]) -> Prevalence | None:
    """From the values of `--prevalence`: "0.05", "5%" or "LABEL=0.05"."""
    shares = {}
    for label, _, share in (each.rpartition("=") for each in typed):
        if (value := parse_share(share)) is None:
            raise InputError(f"--prevalence needs a share such as 0.05, not {share!r}.")
        if label in shares:
            raise InputError(f"--prevalence is given twice{f' for {label}' * bool(label)}.")
        shares[label] = value
    if "" in shares and len(shares) > 1:
        raise InputError("With several shares, name each label: --prevalence LABEL=SHARE.")
    return shares[""] if list(shares) == [""] else shares or None


def shares_by_output(prevalence: Prevalence, target: Target) -> dict[int, float]:
    if not isinstance(target, Classes | LabelSet):
        raise InputError("--prevalence adjusts probabilities, and this run predicts a score.")
    if isinstance(prevalence, Mapping):
        names = (target.name(label, "--prevalence") for label in prevalence)
        shares = dict(zip(map(target.names.index, names), prevalence.values(), strict=True))
        if len(shares) < len(prevalence):
            raise InputError("--prevalence is given twice for one label.")
    elif (positive := positive_output(target)) is not None:
        shares = {positive: prevalence}
    else:
        raise InputError(f"Name the label, as in --prevalence '{target.names[0]}={prevalence}'.")
    if not all(isinstance(share, Real) and 0 < float(share) < 1 for share in shares.values()):
        raise InputError("--prevalence must be a number above 0 and below 1, such as 0.05.")
    total, complete = sum(shares.values()), len(shares) == target.outputs
    if isinstance(target, Classes) and not (
        math.isclose(total, 1, abs_tol=0.011) if complete else total < 1
    ):
        raise InputError(
            "The classes' shares in --prevalence must add up to 1, with those left out."
        )
    return shares
