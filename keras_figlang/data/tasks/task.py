"""What a task is, and the two shared tasks' kinds of file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from keras_figlang.data.examples import Example, with_head_labels
from keras_figlang.data.reading.conversations import read_conversations
from keras_figlang.data.splits import VALIDATION_SHARE
from keras_figlang.data.targets import Classes, Target
from keras_figlang.data.tasks import haha
from keras_figlang.data.tasks.answers import format_answers, read_answers
from keras_figlang.data.tasks.downloads import PublishedFile
from keras_figlang.errors import InputError

SARCASM = Classes(names=("NOT_SARCASM", "SARCASM"))
_NO_ENTRIES = "Only the built-in tasks have answer files. Use figlang predict --output."


@dataclass(frozen=True, kw_only=True)
class Task:
    """A target, and the files that hold its examples, by split."""

    name: str
    target: Target
    files: Mapping[str, PublishedFile | Path] = field(default_factory=dict)
    has_context: bool
    has_unlabelled: bool = False
    validation_share: float = VALIDATION_SHARE
    # The paper's test scores by model, and their metric.
    paper_scores: Mapping[str, float] = field(default_factory=dict)
    paper_metric: str = "macro_f1"
    # For a score, the constant baseline's answer: the training file's mean.
    constant: float | None = None
    caveat: str | None = None
    credit: str | None = None
    # By label column, if it has several. `target` is then the first one's.
    heads: Mapping[str, "Task"] = field(default_factory=dict)

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        """The split's rows. Those without a label are not scored, or not trained on as gold."""
        if split not in self.files:
            raise InputError(f"The {self.name} task has no {split} set. Use test or validation.")
        source = self.files[split]
        if isinstance(source, Path):
            return self._read_file(source, split)
        path = source.locate(data_dir)
        examples = self._read_file(path, split)
        source.warn_if_altered(path)
        return examples

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> np.ndarray:
        """A shared-task entry's decisions for the examples that have a label."""
        raise InputError(_NO_ENTRIES)

    def format_predictions(
        self, examples: Sequence[Example], decided: np.ndarray, path: Path
    ) -> str:
        """The entry to write at `path`."""
        raise InputError(_NO_ENTRIES)

    def _read_file(self, path: Path, split: str) -> list[Example]:
        return read_conversations(path, self.target)


@dataclass(frozen=True, kw_only=True)
class SarcasmTask(Task):
    target: Classes = field(default=SARCASM)
    has_context: bool = True

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> np.ndarray:
        return read_answers(path, examples, self.target)

    def format_predictions(
        self, examples: Sequence[Example], decided: np.ndarray, path: Path
    ) -> str:
        return format_answers(examples, decided, self.target)


@dataclass(frozen=True, kw_only=True)
class HumourTask(Task):
    column: str
    has_context: bool = False

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> np.ndarray:
        return haha.read_submission(path, self.column, examples)

    def format_predictions(
        self, examples: Sequence[Example], decided: np.ndarray, path: Path
    ) -> str:
        return haha.format_submission(self.column, examples, decided, earlier=path)

    def _read_file(self, path: Path, split: str) -> list[Example]:
        # A submission covers every tweet, but only detection learns from those that are no joke.
        humorous_only = split == "train" and self.column != "is_humor"
        return haha.read_tweets(path, self.column, humorous_only=humorous_only)


@dataclass(frozen=True, kw_only=True)
class AllHumourTasks(Task):
    has_context: bool = False

    def _read_file(self, path: Path, split: str) -> list[Example]:
        return with_head_labels(
            haha.read_tweets(path, column, humorous_only=False) for column in self.heads
        )
