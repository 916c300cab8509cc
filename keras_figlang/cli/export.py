"""Write a run as a SavedModel or a .keras file that takes raw strings."""

import argparse

from keras_figlang.api import load
from keras_figlang.cli.arguments import add_prevalence, path
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.workflows.exporting import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--out",
        type=path,
        required=True,
        metavar="PATH",
        help="a new or empty folder, or a new .keras file",
    )
    parser.add_argument(
        "--format",
        type=str.casefold,
        choices=FORMATS,
        help="default: keras if PATH ends in .keras, else saved-model",
    )
    add_prevalence(parser)


def run(options: argparse.Namespace) -> None:
    model = load(options.run, prevalence=parse_prevalence(options.prevalence))
    model.export(options.out, format=options.format)
    print(options.out)
