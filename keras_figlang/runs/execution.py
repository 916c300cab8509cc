"""Where and how a recipe runs. A run may resume with other values."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from keras_figlang.errors import InputError

STRATEGIES = ("auto", "cpu", "mirrored", "multi-worker", "tpu")
PRECISIONS = ("auto", "float32")


@dataclass(frozen=True)
class Execution:
    strategy: str = "auto"
    # Each device takes its share of a batch in this many parts, to save memory.
    accumulate: int = 1
    checkpoint_seconds: float = 120
    # "auto" trains in bfloat16 where the hardware multiplies it faster.
    precision: str = "auto"
    # Gives every worker the chief's array, in place of its own of the same shape.
    from_chief: Callable[[np.ndarray], np.ndarray] = field(default=np.asarray, compare=False)

    def __post_init__(self) -> None:
        for name, choices in (("strategy", STRATEGIES), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(choices)}.")
        if self.accumulate < 1:
            raise InputError("accumulate must be 1 or more.")

    @property
    def multi_worker(self) -> bool:
        if self.strategy == "multi-worker" and _cluster_role() is None:
            raise InputError("--strategy multi-worker needs TF_CONFIG to list the workers.")
        return self.strategy in ("auto", "multi-worker") and _cluster_role() is not None

    @property
    def is_chief(self) -> bool:
        """Whether this process is the one that writes the run."""
        return not self.multi_worker or _cluster_role() == "chief"


def _cluster_role() -> str | None:
    """This process's role in TF_CONFIG's cluster: chief, worker, or None without a cluster."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config.get("cluster"):
            return None
        cluster, kind, index = config["cluster"], config["task"]["type"], config["task"]["index"]
        address = cluster[kind][int(index)]
        return "chief" if address == (cluster.get("chief") or cluster["worker"])[0] else "worker"
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            'TF_CONFIG must be JSON like {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            '"task": {"type": "worker", "index": 0}}.'
        ) from error
