"""Pick uncertain and varied rows of a pool to label next."""

import argparse
import logging
import shlex

from keras_figlang.api import Model
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import add_head, add_run, chosen_run, keywords, path, whole_number
from keras_figlang.workflows.suggestion import MAX_COUNT

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("pool", metavar="POOL", help="unlabelled posts; - is standard input")
    parser.add_argument(
        "--count", type=whole_number(1, MAX_COUNT), default=100, metavar="N", help="default: 100"
    )
    parser.add_argument(
        "--output",
        type=path,
        required=True,
        metavar="FILE",
        help="a new file, such as next.csv or next.xlsx",
    )
    parser.add_argument(
        "--seed",
        type=whole_number(0),
        metavar="N",
        help="for the sample of a large pool (default: 0)",
    )
    add_head(parser)
    data_flags.add_file_flags(parser, labels=False)


def run(options: argparse.Namespace) -> None:
    rows = Model(chosen_run(options)).suggest(
        **keywords(options, without=("run", "map_label", "head"))
    )
    name = shlex.quote(str(options.output))
    log.info("Label these %d rows, then add --data %s to the run's train command.", len(rows), name)
    print(options.output)
