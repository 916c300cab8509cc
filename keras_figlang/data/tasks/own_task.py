"""The task that a user's own rows describe."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_figlang.data.examples import Example, with_head_labels
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.label_cells import are_ticks, as_labels, in_column, unlabelled_flag
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.reading.labels import infer_heads, infer_target
from keras_figlang.data.reading.posts import Post
from keras_figlang.data.reading.several_files import read_several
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
    # Further files, whose rows follow those of `source`.
    more_sources: Sequence[Source] = ()
    # Each example's place in its file, for messages.
    places: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        source: Source,
        choice: ColumnChoice,
        labels: LabelOptions | None,
        target: Target | Mapping[str, Target] | None = None,
        more_sources: Sequence[Source] = (),
    ) -> "OwnTask":
        """Read the rows. Their labels show the target, or each head's, unless it is given."""
        posts, columns, is_split = read_several(source, more_sources, choice)
        options, is_inferred = labels or LabelOptions(), target is None
        has_heads = isinstance(target, Mapping) or (
            is_inferred and _has_heads(_fair(posts), columns, options)
        )
        alone = {c: columns.with_roles(label=c) for c in columns.label_set if has_heads}
        by_column = {c: _labelled(in_column(posts, c), alone[c]) for c in alone}
        posts = _with_any_label(by_column.values()) if by_column else _labelled(posts, columns)
        splits = split_names(posts, lenient=not is_inferred) if is_split else None
        name = " and ".join(each.name for each in (source, *more_sources))
        name += ", without its test rows," * ("test" in (splits or ()))

        def seen(posts: list[Post]) -> list[Post]:
            return _fair([p for n, p in enumerate(posts) if not splits or splits[n] != "test"])

        def task(posts: list[Post], columns: Columns, target: Target) -> OwnTask:
            hint = " It occurs only in test rows or suggested ones." * is_inferred
            examples = [_with_label(post, target, hint) for post in posts]
            stem = source.stem if isinstance(source, DataFile) else ""
            return cls(
                name=re.sub(r"\W+", "-", stem).strip("-")[:60] or "data",
                target=target,
                has_context=any(row.context for row in examples),
                has_unlabelled=_has_unlabelled(examples),
                source=source,
                more_sources=more_sources,
                columns=columns.model_copy(update=choice.remembered.ignored | choice.given.ignored),
                examples=examples,
                places=[post.where for post in posts],
                splits=splits,
            )

        if not (has_heads or isinstance(target, Mapping)):
            inferred = target or infer_target(seen(posts), options, name, columns.label_set)
            return task(posts, columns, inferred)
        targets: Any = target or infer_heads({c: seen(by_column[c]) for c in alone}, options, name)
        if len(targets) != len(alone):
            raise InputError(f"{source.name} must have the label columns {', '.join(targets)}.")
        heads = {
            head: task(by_column[column], alone[column], targets[head])
            for head, column in zip(targets, alone, strict=True)
        }
        first, *_ = heads.values()
        examples = with_head_labels(head.examples for head in heads.values())
        return replace(
            first,
            heads=heads,
            columns=first.columns.with_roles(label=columns.label_set),
            examples=examples,
            has_unlabelled=_has_unlabelled(examples),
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

    def require_clear_splits(self) -> "OwnTask":
        """Or its test rows would be used like the others."""
        if "split" in self.columns.in_use and self.splits is None:
            raise InputError(
                f"The split column of {self.source.name} must say train, dev or test on every "
                "labelled row. Ignore it with --split-column none."
            )
        return self

    def read(self, split: str, data_dir: Path | None = None) -> list[Example]:
        return list(self.examples)


def _fair(posts: list[Post]) -> list[Post]:
    """Suggested rows have no say in what the labels are, or in which is the rarer."""
    fair = [post for post in posts if not post.example.is_suggested]
    return fair if any(post.label is not None for post in fair) else posts


def _with_any_label(by_column: Iterable[list[Post]]) -> list[Post]:
    rows = zip(*by_column, strict=True)
    return [next((post for post in row if post.label is not None), row[0]) for row in rows]


def _labelled(posts: list[Post], columns: Columns) -> list[Post]:
    # The label of a row without text, such as a line of totals, is never used.
    return [
        post if post.example.response.strip() else post._replace(label=None)
        for post in as_labels(posts, columns)
    ]


def _has_heads(posts: list[Post], columns: Columns, options: LabelOptions) -> bool:
    is_one_set = options.kind in (None, "label-set")
    return bool(columns.label_set) and not (is_one_set and are_ticks(posts, columns))


def _has_unlabelled(examples: Sequence[Example]) -> bool:
    return any(row.label is None and row.response.strip() for row in examples)


def _with_label(post: Post, target: Target, hint: str) -> Example:
    if post.label is None:
        return post.example
    try:
        return replace(post.example, label=target.parse(post.label, where=post.where))
    except InputError as error:
        advice = f" To leave such rows out, pass {unlabelled_flag(post.label, post.head)}."
        raise InputError(f"{error}{hint}{advice}") from error
