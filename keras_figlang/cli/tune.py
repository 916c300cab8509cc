"""Copy a run with a threshold that gives a wanted precision or recall."""

import argparse
import json
import logging
import shlex

from keras_figlang.api import Model
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import (
    add_data_dir,
    add_json,
    add_prevalence,
    add_run,
    keywords,
    labelled_run,
    path,
    share,
)
from keras_figlang.reports.wording import describe_operating_point
from keras_figlang.runs.operating_point import Expected
from keras_figlang.runs.prevalence import parse_prevalence

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--out", type=path, required=True, metavar="DIR", help="the new run's folder"
    )
    for flag, meaning in {
        "--target-precision": "flag as much as possible at this precision or more, such as 0.9",
        "--target-recall": "be as precise as possible at this recall or more",
        "--threshold": "give the label above this probability",
    }.items():
        parser.add_argument(flag, type=share, metavar="SHARE", help=meaning)
    parser.add_argument("--label", help="the label to tune (default: the positive class)")
    add_prevalence(parser)
    parser.add_argument(
        "--data", metavar="FILE", help="labelled rows to choose on (default: the validation rows)"
    )
    add_data_dir(parser)
    add_json(parser)
    data_flags.add_file_flags(parser)


def run(options: argparse.Namespace) -> None:
    flags = keywords(options, without=("run", "map_label", "precision", "json", "prevalence"))
    tuned = Model(labelled_run(options).with_precision(options.precision)).tune(
        **flags, prevalence=parse_prevalence(options.prevalence)
    )
    found = tuned.operating_point
    print(
        json.dumps(found)
        if options.json
        else "\n".join(describe_operating_point(Expected(**found)))
    )
    log.info("Next: figlang predict %s FILE", shlex.quote(str(options.out)))
