"""The task that a user's own rows describe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import read_posts, with_labels
from keras_figlang.data.reading.labels import Kind, infer_target
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task

_ENGLISH = re.compile(
    r"\b(the|and|you|that|is|to|of|it|for|this|with|are|was|have|not|but|my|in|be|i)\b"
)
# Those words are about a fifth of English posts.
_ENGLISH_SHARE = 0.09
_SAMPLE_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class OwnTask(Task):
    source: Source
    columns: Columns
    examples: Sequence[Example]

    @classmethod
    def of(
        cls, source: Source, choice: ColumnChoice, kind: Kind | None, target: Target | None = None
    ) -> "OwnTask":
        """Read the rows. Their labels show the target, unless it is given."""
        posts, columns = read_posts(source, choice)
        with_text = [post for post in posts if post.example.response.strip()]
        target = target or infer_target(with_text, kind, source.name)
        # The label of a row without text, such as a line of totals, is never used.
        examples = with_labels(
            (
                post if post.example.response.strip() else post._replace(label=None)
                for post in posts
            ),
            target,
        )
        stem = source.path.stem if isinstance(source, DataFile) and source.path else ""
        return cls(
            name=re.sub(r"\W+", "-", stem).strip("-")[:60] or "data",
            target=target,
            has_context=any(row.context for row in examples),
            has_unlabelled=any(post.label is None for post in with_text),
            source=source,
            columns=columns.model_copy(update=choice.remembered.ignored | choice.given.ignored),
            examples=examples,
        )

    @property
    def is_english(self) -> bool:
        sample = self.examples[:: max(1, len(self.examples) // _SAMPLE_ROWS)]
        text = " ".join(row.response[:1000] for row in sample).casefold()
        return len(_ENGLISH.findall(text)) >= _ENGLISH_SHARE * len(text.split())

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        return list(self.examples)
