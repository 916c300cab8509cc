"""From a column of labels, as typed, to the target that they describe."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from keras_figlang.data.files.cells import as_list, encodable
from keras_figlang.data.reading.label_cells import unlabelled_flag
from keras_figlang.data.reading.label_options import Kind, LabelOptions
from keras_figlang.data.reading.posts import Post
from keras_figlang.data.spelling import label_key, label_list, number, only_item, saying_yes, truth
from keras_figlang.data.targets import Classes, LabelSet, Score, Target, has_two_classes
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

MAX_LABELS = 200
MAX_LABEL_CHARACTERS = 200
# More distinct whole numbers than this are a score.
_MOST_NUMBERED_CLASSES = 12
# A class is a stray if it has few rows, both outright and beside the second commonest class.
_FEW_ROWS, _FEW_OF_ALL, _FEW_OF_SECOND = 10, 0.001, 0.1


def infer_target(
    posts: Sequence[Post], options: LabelOptions, source: str, names: Sequence[str] = ()
) -> Target:
    """`names` are those of a label set that has a column for each label."""
    target = _target(posts, options, source)
    return _with_options(LabelSet(names=tuple(names)) if names else target, options)


def infer_heads(
    columns: Mapping[str, Sequence[Post]], options: LabelOptions, source: str
) -> dict[str, Target]:
    """A target for each column. `--positive` and `--metric` go to those that they fit."""
    targets = {
        name: _target(posts, options, f"the column {name!r} of {source}")
        for name, posts in columns.items()
    }
    for option in LabelOptions(positive=options.positive), LabelOptions(metric=options.metric):
        refusals = []
        for name, target in targets.items():
            try:
                targets[name] = _with_options(target, option)
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(targets):
            raise refusals[0]
    return targets


def _with_options(target: Target, options: LabelOptions) -> Target:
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


def _target(posts: Sequence[Post], options: LabelOptions, source: str) -> Target:
    labelled = [post for post in posts if post.label is not None]
    if not labelled:
        raise InputError(f"{source} has no labelled rows.")
    for post in labelled:
        items = as_list(post.label)
        if any(isinstance(item, list | dict) for item in items or [post.label] * (items is None)):
            raise InputError(f"{post.where}: a label must be a name, a number or a list of them.")
    kind = options.kind or _kind(labelled)
    if kind == "label-set":
        return _label_set([label_list(post.label) for post in labelled], source)
    _warn_of_a_lone_negative(labelled, source)
    if kind == "score":
        return _score(labelled, source)
    labels = [only_item(post.label) for post in labelled]
    for post, label in zip(labelled, labels, strict=True):
        if isinstance(label, list):
            raise InputError(f"{post.where}: a list is not one class. Use --kind label-set.")
    return _classes(labels, options.keep_rare_labels, source, labelled[0].head)


def _label_set(rows: Sequence[list[Any]], source: str) -> LabelSet:
    groups = _grouped((item for row in rows for item in row), source)
    if not groups:
        raise InputError(f"Every label list in {source} is empty.")
    width, *others = set(map(len, rows))
    if width > 1 and not others and groups.keys() <= {"0", "1", "true", "false"}:
        if width > MAX_LABELS:
            raise InputError(f"{source} has over {MAX_LABELS} labels.")
        numbers = tuple(range(1, width + 1))
        return LabelSet(names=tuple(map(str, numbers)), values=numbers, multi_hot=True)
    return LabelSet(**_named(groups, sorted(groups, key=_order)))


def _warn_of_a_lone_negative(posts: Sequence[Post], source: str) -> None:
    keys = {label_key(post.label) for post in posts}
    negatives = [key for key in keys if (number(key) or 0) < 0]
    if len(keys) > 2 and len(negatives) == 1 and negatives[0] in ("-1", "-99", "-100", "-999"):
        message = "%s: %s is read as a label. If it means that a row has none, pass %s."
        log.warning(message, source, negatives[0], unlabelled_flag(negatives[0], posts[0].head))


def _kind(posts: Sequence[Post]) -> Kind:
    if any(as_list(post.label) is not None for post in posts):
        return "label-set"
    if all(re.fullmatch(r"\[.*\]|\{.*\}", str(post.label).strip()) for post in posts):
        return "label-set"
    numbers = [number(post.label) for post in posts]
    distinct = {value for value in numbers if value is not None}
    texts = {str(post.label) for post, value in zip(posts, numbers, strict=True) if value is None}
    if any(re.fullmatch(r"\d+((\s*[;|]\s*|, )\d+)+|\d{1,2}(,\d{1,2}){2,}", text) for text in texts):
        return "label-set"
    _refuse_pairs_of_numbers(posts)
    whole = all(value.is_integer() for value in distinct)
    if len(distinct) > (_MOST_NUMBERED_CLASSES if whole else 2):
        return "score"
    alone = set(map(label_key, texts))
    for text in texts:
        # A comma may be part of a name: "yes, very".
        parts = set(map(label_key, label_list(text)))
        if len(parts) > 1 and (re.search("[;|]", text) or parts & alone):
            return "label-set"
    return "classes"


def _refuse_pairs_of_numbers(posts: Sequence[Post]) -> None:
    """A cell such as 1,2 may be two labels, if what follows a comma is always a label elsewhere."""
    typed = {str(post.label).strip(): post for post in reversed(posts)}
    if not all(re.fullmatch(r"\d+(,\d+)?", text) for text in typed):
        return
    parts = {text: text.split(",") for text in typed}
    pairs = {text: each for text, each in parts.items() if len(each) == 2}
    firsts, seconds = {each[0] for each in parts.values()}, {each[1] for each in pairs.values()}
    if seconds - {"0", "5"} and seconds <= firsts and all(a != b for a, b in pairs.values()):
        text = next(text for text, each in reversed(pairs.items()) if each[1] not in ("0", "5"))
        raise InputError(
            f"{typed[text].where}: {text!r} is either two labels or a decimal. Pass "
            "--kind label-set or --kind score."
        )


def _score(posts: Sequence[Post], source: str) -> Score:
    for post in posts:
        if number(post.label) is None:
            raise InputError(
                f"{post.where}: {post.label!r} is not a number, as a score must be. If the row "
                f"has no label, pass {unlabelled_flag(post.label, post.head)}. Or pass another "
                "--kind."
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


def _classes(labels: Sequence[Any], keep_rare: bool, source: str, head: str | None) -> Classes:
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
    if not keep_rare:
        _refuse_strays(groups, source, head)
    keys = sorted(groups, key=_order)
    if len(keys) == 2 and None in map(number, keys):
        # The positive class, which comes second, is the one that says yes, or else the rarer one.
        keys.sort(key=lambda key: -len(groups[key]))
        keys = keys[::-1] if saying_yes(*keys) == 0 else keys
    return Classes(**_named(groups, keys))


def _refuse_strays(groups: dict[str, list[Any]], source: str, head: str | None) -> None:
    """A slip or a tool's "error" would count in macro-F1 as much as any real class."""
    counts = sorted(map(len, groups.values()))
    few = min(max(_FEW_ROWS, _FEW_OF_ALL * sum(counts)), _FEW_OF_SECOND * counts[-2])
    if strays := [rows for rows in groups.values() if len(rows) < few]:
        listed = ", ".join(f"{rows[0]!r} ({len(rows)})" for rows in strays)
        flags = " ".join(unlabelled_flag(rows[0], head) for rows in strays)
        raise InputError(
            f"{source} has too few rows to learn or score of {listed}. To leave those rows "
            f"unlabelled, pass {flags}. To train on them, pass --keep-rare-labels."
        )


def _grouped(labels: Iterable[Any], source: str) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label_key(label)].append(label)
    if len(groups) > MAX_LABELS or max(map(len, groups), default=0) > MAX_LABEL_CHARACTERS:
        raise InputError(
            f"{source} has over {MAX_LABELS} labels, or one of over {MAX_LABEL_CHARACTERS} "
            "characters. Is it the right --label-column?"
        )
    for key, group in groups.items():
        if "." in key and number(key) is not None:
            spellings = {each.strip().replace(",", ".") for each in group if isinstance(each, str)}
            if len(spellings) > 1:
                first, second, *_ = sorted(spellings)
                raise InputError(
                    f"{source} has the labels {first!r} and {second!r}, which are one number. "
                    "Spell them alike if they are one label, or else put a letter before each."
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
