"""From a column of labels, as typed, to the target that they describe."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, get_args

import numpy as np

from keras_figlang.data.reading.label_options import Kind, LabelOptions
from keras_figlang.data.reading.posts import Post, as_list, encodable
from keras_figlang.data.spelling import label_key, label_list, number, truth
from keras_figlang.data.targets import Classes, LabelSet, Score, Target, has_two_classes
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

MAX_LABELS = 200
MAX_LABEL_CHARACTERS = 200
# More distinct whole numbers than this are a score.
_MOST_NUMBERED_CLASSES = 12
_MISSING = {"na", "n a", "#n a", "nan", "null", "<na>", "\\n"}
_NEGATION = re.compile(r"(not?|non|sin|un)\b|not|non")
_FIGURATIVE = re.compile(r"sarc|iron|irón|humo|funny|joke|chiste|satir")


def without_missing_marks(posts: list[Post]) -> list[Post]:
    """Among numbers or booleans, "NA" and "NULL" can only mean that a row has no label."""
    keys = {label_key(post.label) for post in posts if post.label is not None}
    marks, others = keys & _MISSING, keys - _MISSING
    if {truth(key) for key in others - {"none"}} == {False, True}:
        marks, others = marks | (keys & {"none"}), others - {"none"}
    if not marks:
        return posts
    if any(number(key) is None and truth(key) is None for key in others):
        message = "%r is read as a label. If it means that a row has none, empty those cells."
        log.warning(
            message,
            next(post.label for post in posts if post.label and label_key(post.label) in marks),
        )
        return posts
    return [post._replace(label=None) if label_key(post.label) in marks else post for post in posts]


def infer_target(posts: Sequence[Post], options: LabelOptions, source: str) -> Target:
    target = _target(posts, options.kind, source)
    if options.positive is not None:
        target = _with_positive(target, options.positive)
    if options.metric is None:
        return target
    choices = get_args(type(target).model_fields["metric"].annotation)
    choices = tuple(name for name in choices if name != "f1" or has_two_classes(target))
    if options.metric not in choices:
        raise InputError(
            f"--metric {options.metric} does not fit these labels. Use {' or '.join(choices)}."
        )
    return target.model_copy(update={"metric": options.metric})


def _with_positive(target: Target, typed: object) -> Target:
    if not (isinstance(target, Classes) and has_two_classes(target)):
        raise InputError("--positive chooses between two classes, and these labels are not two.")
    if target.name(typed, "--positive") == target.names[1]:
        return target
    return Classes(names=target.names[::-1], values=target.values[::-1])


def _target(posts: Sequence[Post], kind: Kind | None, source: str) -> Target:
    labelled = [post for post in posts if post.label is not None]
    if not labelled:
        raise InputError(f"{source} has no labelled rows.")
    for post in labelled:
        items = as_list(post.label)
        if any(isinstance(item, list | dict) for item in items or [post.label] * (items is None)):
            raise InputError(f"{post.where}: a label must be a name, a number or a list of them.")
    kind = kind or _kind(labelled)
    if kind == "score":
        return _score(labelled, source)
    if kind == "label-set":
        groups = _grouped((item for post in labelled for item in label_list(post.label)), source)
        if not groups:
            raise InputError(f"Every label list in {source} is empty.")
        return LabelSet(**_named(groups, sorted(groups, key=_order)))
    if listed := next((post for post in labelled if isinstance(post.label, list)), None):
        raise InputError(f"{listed.where}: a list is not one class. Use --kind label-set.")
    return _classes([post.label for post in labelled], source)


def _kind(posts: Sequence[Post]) -> Kind:
    if any(as_list(post.label) is not None for post in posts):
        return "label-set"
    if all(re.fullmatch(r"\[.*\]|\{.*\}", str(post.label).strip()) for post in posts):
        return "label-set"
    numbers = [number(post.label) for post in posts]
    distinct = {value for value in numbers if value is not None}
    whole = all(value.is_integer() for value in distinct)
    if len(distinct) > (_MOST_NUMBERED_CLASSES if whole else 2):
        return "score"
    texts = {str(post.label) for post, value in zip(posts, numbers, strict=True) if value is None}
    alone = set(map(label_key, texts))
    for text in texts:
        # A comma may be part of a name: "yes, very".
        parts = set(map(label_key, label_list(text)))
        if len(parts) > 1 and (re.search("[;|]", text) or parts & alone):
            return "label-set"
    return "classes"


def _score(posts: Sequence[Post], source: str) -> Score:
    for post in posts:
        if number(post.label) is None:
            raise InputError(
                f"{post.where}: {post.label!r} is not a number, as a score must be. Empty the "
                "cell if the row has no label, or pass another --kind."
            )
    marks = {mark for post in posts for mark in re.findall("[.,]", str(post.label))}
    for post in posts if len(marks) > 1 else ():
        if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", str(post.label).strip()):
            raise InputError(
                f"{post.where}: the scores have both points and commas, so {post.label!r} may be "
                "in thousands. Write them with one decimal mark, and nothing between thousands."
            )
    values = np.array([number(post.label) for post in posts])
    if values.min() == values.max():
        raise InputError(f"Every score in {source} is {values[0]:g}, so there is nothing to learn.")
    return Score(low=values.min(), high=values.max(), spread=float(f"{values.std():.3g}"))


def _classes(labels: Sequence[Any], source: str) -> Classes:
    groups = _grouped(labels, source)
    truths = {key: truth(key) for key in groups}
    letters = sum(len(key) == 1 and key.isalpha() for key in groups)
    if set(truths.values()) == {False, True} and letters <= 2:
        # "yes", "TRUE" and 1 in one column are one class.
        sides = ([key for key in groups if truths[key] == side] for side in (False, True))
        groups = {keys[0]: [each for key in keys for each in groups[key]] for keys in sides}
    if len(groups) < 2:
        raise InputError(
            f"Every label in {source} is {labels[0]!r}. Training needs two or more, and a row "
            "with an empty label cell is unlabelled, not negative."
        )
    if len(groups) > max(_MOST_NUMBERED_CLASSES, len(labels) / 2):
        raise InputError(
            f"{source} has {len(groups)} different labels in {len(labels)} rows. Is it the "
            "right --label-column?"
        )
    keys = sorted(groups, key=_order)
    if len(keys) == 2 and None in map(number, keys):
        keys.sort(key=lambda key: (_positivity(key), -len(groups[key])))
    return Classes(**_named(groups, keys))


def _positivity(key: str) -> tuple[int, bool]:
    """Of two classes, the positive one is the one that says yes, or else the rarer one."""
    said = {True: 1, False: -1, None: -bool(_NEGATION.match(key))}[truth(key)]
    return said, bool(_FIGURATIVE.search(key))


def _grouped(labels: Iterable[Any], source: str) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label_key(label)].append(label)
    if len(groups) > MAX_LABELS or max(map(len, groups), default=0) > MAX_LABEL_CHARACTERS:
        raise InputError(
            f"{source} has over {MAX_LABELS} labels, or one of over {MAX_LABEL_CHARACTERS} "
            "characters. Is it the right --label-column?"
        )
    return groups


def _order(key: str) -> tuple[float, str]:
    value = number(key)
    return np.inf if value is None else value, key


def _named(groups: dict[str, list[Any]], keys: Sequence[str]) -> dict[str, Any]:
    """Each label in its commonest spelling."""
    values = [Counter(map(_tidy, groups[key])).most_common(1)[0][0] for key in keys]
    names = [value if isinstance(value, str) else json.dumps(value) for value in values]
    return {"names": names, "values": () if values == names else values}


def _tidy(label: Any) -> bool | int | float | str:
    return label if isinstance(label, int | float) else encodable(str(label)).strip()
