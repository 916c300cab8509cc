"""What a run stores of its int8 form, and the check that decides whether it predicts with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from keras_figlang.data.targets import Score
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.stage import Stage

MAX_MEAN_DIFFERENCE = 0.02
MIN_KEPT_SHARE = 0.95


@dataclass(frozen=True)
class Quantization:
    stage: Stage

    @property
    def precision(self) -> str:
        return self.stage.entry("precision") if self.stage.finished else "float32"

    @property
    def statistics(self) -> Path:
        """Of the activations. With them, `models` can be made again without any rows."""
        return self.stage.folder / "statistics.npz"

    @property
    def models(self) -> Path:
        """A LiteRT file for each ensemble, in an archive that has their checksums."""
        return self.stage.folder / "models.npz"


class Agreement(BaseModel, frozen=True):
    """Of other outputs with those in float32. Each figure is that of the worst head."""

    rows: int
    # Of a row's probabilities, the one that moves most counts. A score counts in its spreads.
    mean_difference: float
    # The least share of its rows that any label keeps.
    kept_share: float

    @classmethod
    def of(cls, heads: Heads, exact: np.ndarray, other: np.ndarray) -> Self:
        differences, kept = [], [1.0]
        for name, predictor in heads.predictors.items():
            before, after, target = (
                heads.split(exact)[name],
                heads.split(other)[name],
                predictor.target,
            )
            difference = np.nan_to_num(np.abs(before - after), nan=np.inf).max(axis=1).mean()
            differences.append(difference / (target.spread if isinstance(target, Score) else 1))
            if not isinstance(target, Score):
                had, has = predictor.decide(before).T == 1, predictor.decide(after).T == 1
                kept += [now[rows].mean() for rows, now in zip(had, has, strict=True) if rows.any()]
        return cls(rows=len(exact), mean_difference=max(differences), kept_share=min(kept))

    @property
    def passes(self) -> bool:
        return self.mean_difference < MAX_MEAN_DIFFERENCE and self.kept_share >= MIN_KEPT_SHARE

    def __str__(self) -> str:
        return (
            f"on {self.rows:,} rows, int8 differs from float32 by {self.mean_difference:.4f} on "
            f"average, and each label keeps {np.floor(1000 * self.kept_share) / 10}% of its rows "
            "or more"
        )
