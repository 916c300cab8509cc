"""The task that a user's own rows describe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import read_posts
from keras_figlang.data.reading.label_cells import unlabelled_flag
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.reading.labels import infer_target
from keras_figlang.data.reading.posts import Post
from keras_figlang.data.reading.split_names import SplitName, split_names
from keras_figlang.data.targets import Target
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError

_ENGLISH = re.compile(
    r"\b(the|and|you|that|is|to|of|it|for|this|with|are|was|have|not|but|my|in|be|i)\b"
)
# Those words are about a fifth of English posts.
_ENGLISH_SHARE = 0.09
# Those words say little of scripts without spaces, so posts in other scripts are counted too.
_OTHER_SCRIPT = re.compile(r"[^\W\d_\0-\u02ff\u1e00-\u1eff\U0001d400-\U0001d7ff]")
_OTHER_SCRIPT_SHARE = 0.1
_SAMPLE_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class OwnTask(Task):
    source: Source
    columns: Columns
    examples: Sequence[Example]
    # One for each example, if there is a split column.
    splits: Sequence[SplitName] | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        choice: ColumnChoice,
        labels: LabelOptions | None,
        target: Target | None = None,
    ) -> "OwnTask":
        """Read the rows. Their labels show the target, unless it is given."""
        posts, columns = read_posts(source, choice)
        # The label of a row without text, such as a line of totals, is never used.
        posts = [p if p.example.response.strip() else p._replace(label=None) for p in posts]
        splits = split_names(posts, lenient=target is not None) if columns.split else None
        hint = ""
        if target is None:
            seen = [post for n, post in enumerate(posts) if not splits or splits[n] != "test"]
            name = source.name + ", without its test rows," * (len(seen) < len(posts))
            target = infer_target(seen, labels or LabelOptions(), name, columns.label_set)
            hint = " It occurs only in test rows, so it cannot be learnt."
        examples = [_with_label(post, target, hint) for post in posts]
        stem = source.stem if isinstance(source, DataFile) else ""
        return cls(
            name=re.sub(r"\W+", "-", stem).strip("-")[:60] or "data",
            target=target,
            has_context=any(row.context for row in examples),
            has_unlabelled=any(row.label is None and row.response.strip() for row in examples),
            source=source,
            columns=columns.model_copy(update=choice.remembered.ignored | choice.given.ignored),
            examples=examples,
            splits=splits,
        )

    @property
    def is_english(self) -> bool:
        sample = self.examples[:: max(1, len(self.examples) // _SAMPLE_ROWS)]
        texts = [row.response[:1000] for row in sample]
        others = sum(3 * len(_OTHER_SCRIPT.findall(t)) > sum(map(str.isalpha, t)) for t in texts)
        if others > _OTHER_SCRIPT_SHARE * len(texts):
            return False
        text = " ".join(texts).casefold()
        return len(_ENGLISH.findall(text)) >= _ENGLISH_SHARE * len(text.split())

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        return list(self.examples)


def _with_label(post: Post, target: Target, hint: str) -> Example:
    if post.label is None:
        return post.example
    try:
        return replace(post.example, label=target.parse(post.label, where=post.where))
    except InputError as error:
        advice = f" To leave such rows out, pass {unlabelled_flag(post.label)}."
        raise InputError(f"{error}{hint}{advice}") from error
