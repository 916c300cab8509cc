"""The flags that say how to read a user's file, or one conversation."""

import argparse
import re
from typing import Any, get_args

from keras_figlang.data.files.sources import FORMATS, Rows
from keras_figlang.data.reading.columns import NO_COLUMN
from keras_figlang.data.reading.label_options import METRICS, Kind
from keras_figlang.errors import InputError

_COLUMNS = {
    "text": "the post",
    "label": (
        "its label, empty for an unlabelled row; repeat it for several. Of a run's heads, it "
        "picks one"
    ),
    "context": "the turns before it: a list, oldest first, or one text",
    "parent": "the id of the post that it replies to, to rebuild the context from",
    "id": "its id",
    "split": "which rows are for training, dev and test",
}


def add_file_flags(parser: argparse.ArgumentParser, *, labels: bool = True) -> Any:
    group = parser.add_argument_group(
        "reading your file",
        f"Usual column names need no flag; '{NO_COLUMN}' ignores one. "
        "A path such as data.text names a nested field.",
    )
    for role, content in _COLUMNS.items():
        if labels or role not in ("label", "split"):
            repeatable: dict[str, Any] = {"action": "append"} if role == "label" else {}
            group.add_argument(f"--{role}-column", metavar="NAME", help=content, **repeatable)
    if labels:
        group.add_argument(
            "--unlabelled-value",
            action="append",
            metavar="VALUE",
            help="a label, such as -1, that means that a row has none; may be repeated",
        )
    group.add_argument(
        "--no-header",
        action="store_true",
        help="the first line is a row; name columns by their positions, from 1",
    )
    group.add_argument("--encoding", metavar="NAME", help="if it is not found, such as cp1252")
    group.add_argument(
        "--input-format",
        type=str.casefold,
        choices=FORMATS,
        help="if it is not found: csv has any separator, and text one post a line",
    )
    return group


def add_label_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your labels", "In place of what is inferred from them.")
    group.add_argument(
        "--kind",
        type=lambda typed: re.sub("label.?set", "label-set", typed.casefold()),
        choices=get_args(Kind),
        help="what the labels are",
    )
    group.add_argument("--positive", metavar="LABEL", help="the positive one of two classes")
    group.add_argument(
        "--metric",
        type=lambda typed: typed.casefold().replace("-", "_"),
        choices=METRICS,
        help="what epochs and thresholds are chosen by (default: macro_f1, or rmse for a score)",
    )
    group.add_argument(
        "--keep-rare-labels", action="store_true", help="train on a class that has very few rows"
    )


def add_conversation_flags(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument(
        "--text", required=required, help="one response; --text='-...' if it opens with -"
    )
    parser.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="TURN",
        help="a turn before --text; repeat it, oldest first",
    )


def conversation(options: argparse.Namespace) -> Rows:
    if not options.text.strip():
        raise InputError("--text is empty.")
    return Rows([{"text": options.text, "context": options.context}], "--text")
