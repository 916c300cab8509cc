"""A recipe that learns nothing, and notes all that it is shown."""

import zlib
from typing import ClassVar

import numpy as np

from keras_figlang.runs.interfaces import PlannedStage, Recipe
from keras_figlang.runs.predictor import Predictor, SeparateMember


class Arbitrary(SeparateMember):
    """Confident outputs that depend on the text and the stage alone."""

    def __init__(self, outputs, path):
        self.outputs, self.path = outputs, path

    def predict(self, examples):
        Recording.asked.setdefault(self.path, []).extend(examples)
        seeds = (zlib.crc32(f"{self.path}{row.response}".encode()) for row in examples)
        return np.array([np.random.default_rng(n).dirichlet([0.1] * self.outputs) for n in seeds])


class Recording(Recipe, frozen=True):
    kind: str = "recording"
    # By the stage's path: the data that it was fitted on, and the rows that it then predicted.
    fitted: ClassVar[dict] = {}
    asked: ClassVar[dict] = {}
    stop_at: ClassVar[str | None] = None

    @property
    def learns_from_teacher(self):
        return True

    def plan(self, data, execution):
        return [PlannedStage("record", len(data.train), 1.0)]

    def fit(self, data, stage, execution):
        path = "/".join(stage.path)
        if path == self.stop_at:
            raise KeyboardInterrupt
        if not stage.finished:
            self.fitted[path] = data
            stage.finish({})

    def load(self, target, stage):
        stage.manifest()
        return Predictor.of(target, Arbitrary(target.outputs, "/".join(stage.path)))
