"""List labels that are likely to be wrong, and copies of a text whose labels differ."""

import argparse
import json

from keras_figlang.api import Model
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import (
    add_data_dir,
    add_json,
    add_run,
    keywords,
    labelled_run,
    path,
    whole_number,
)
from keras_figlang.reports.audit_text import format_audit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--data", metavar="FILE", help="labelled rows (default: the run's own)")
    parser.add_argument(
        "--count", type=whole_number(1), metavar="N", help="the most suspects to list (default: 50)"
    )
    parser.add_argument(
        "--output", type=path, metavar="FILE", help="also write them to this new table"
    )
    add_data_dir(parser)
    add_json(parser)
    data_flags.add_file_flags(parser)


def run(options: argparse.Namespace) -> None:
    found = Model(labelled_run(options).with_precision(options.precision)).audit(
        **keywords(options, without=("run", "map_label", "precision", "json"))
    )
    print(json.dumps(found) if options.json else format_audit(found))
