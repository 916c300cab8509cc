"""Argument types and flags that several commands use."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from keras_figlang.errors import InputError
from keras_figlang.runs.execution import PRECISIONS
from keras_figlang.runs.prevalence import parse_share
from keras_figlang.runs.run import Run
from keras_figlang.workflows.ready_models import open_run


class _StoreOnce(argparse.Action):
    """argparse would let a flag's second value replace its first."""

    _given = False

    def __call__(
        self, parser: argparse.ArgumentParser, options: Any, value: Any, flag: str | None = None
    ) -> None:
        if flag and self._given:
            parser.error(f"{flag} is given twice")
        self._given = True
        setattr(options, self.dest, value)


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and takes no abbreviation that a later flag could break."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def whole_number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def parse(typed: str) -> int:
        if not typed.isdecimal() or not least <= int(typed) <= most:
            raise argparse.ArgumentTypeError(
                f"{typed!r} is not a whole number from {least} to {most}"
            )
        return int(typed)

    return parse


def share(typed: str) -> float:
    if (value := parse_share(typed)) is None:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a number such as 0.9")
    return value


def path(typed: str) -> Path:
    return Path(typed).expanduser()


def add_run(parser: argparse.ArgumentParser, **options: Any) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, or hf://owner/name", **options)
    add_label_map(parser)
    parser.add_argument(
        "--precision",
        type=str.casefold,
        choices=PRECISIONS,
        help="float32 predicts with the exact graph, where the run would use int8",
    )


def add_head(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label-column", dest="head", metavar="NAME", help="of several heads, use this one alone"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_label_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--map-label",
        action="append",
        type=_pair,
        metavar="ITS=YOURS",
        help="call one of the model's labels by your name for it; may be repeated",
    )


def chosen_run(options: argparse.Namespace) -> Run:
    return open_run(options.run, label_map(options), options.head).with_precision(options.precision)


def label_map(options: argparse.Namespace) -> dict[str, str]:
    pairs = options.map_label or []
    if len(dict(pairs)) < len(pairs):
        raise InputError("--map-label names a label twice.")
    return dict(pairs)


def labelled_run(options: argparse.Namespace, flag: str = "run") -> Run:
    """For a command whose --label-column is a file's, unless the run has several heads."""
    run, labels = open_run(getattr(options, flag)), label_map(options)
    column = (options.label_column or [None])[0]
    return run.head_if_any(column).head(None).with_labels(labels) if labels else run


def _pair(typed: str) -> tuple[str, str]:
    old, equals, new = typed.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{typed!r} is not of the form ITS=YOURS")
    return old.strip(), new.strip()


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=path,
        metavar="DIR",
        help="read the task's files from here (default: FIGLANG_DATA_DIR, or else download them)",
    )


def add_prevalence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prevalence",
        action="append",
        default=[],
        metavar="SHARE",
        help="the positive class's share of your traffic, such as 0.05; or LABEL=SHARE, repeated",
    )


def keywords(options: argparse.Namespace, *, without: Collection[str] = ()) -> dict[str, Any]:
    """The flags that were given, as the keywords of the same names in Python."""
    return {
        name: value
        for name, value in vars(options).items()
        if name not in ("command", *without) and value is not None and value is not False
    }
