"""A split column, which says of each row whether it is for training, dev or test."""

import re
from collections.abc import Sequence
from typing import Literal

from keras_figlang.data.files.records import name_key
from keras_figlang.data.reading.posts import Post
from keras_figlang.errors import InputError

SplitName = Literal["train", "dev", "test"]
_SPELLINGS: dict[SplitName, str] = {
    "train": "train training trn entrenamiento entrenar",
    "dev": "dev devel develop development val valid validate validation validacion desarrollo",
    "test": "test testing tst prueba pruebas",
}
_NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split()}


def split_names(posts: Sequence[Post], *, lenient: bool) -> list[SplitName] | None:
    """One for each post. If `lenient`, a column that holds something else gives None."""
    known = {typed: _name(typed) for typed in {post.split for post in posts} if typed}
    names: list[SplitName] = []
    for post in posts:
        needs_none = post.label is None or post.example.is_suggested
        name = known[post.split] if post.split else ("train" if needs_none else None)
        if name is None and lenient:
            return None
        if name is None:
            found = f"the split is {post.split!r}" if post.split else "a labelled row has no split"
            raise InputError(
                f"{post.where}: {found}. Write train, dev or test, or ignore the column with "
                "--split-column none."
            )
        names.append(name)
    return names


def _name(typed: str) -> SplitName | None:
    return _NAMES.get(re.sub("(set|data|split)$", "", name_key(typed)))
