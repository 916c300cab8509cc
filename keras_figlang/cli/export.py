"""Write a run as a SavedModel that takes raw strings."""

import argparse

from keras_figlang.api import load
from keras_figlang.cli.arguments import add_prevalence, path
from keras_figlang.runs.prevalence import parse_prevalence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--out", type=path, required=True, metavar="DIR", help="a new or empty folder"
    )
    add_prevalence(parser)


def run(options: argparse.Namespace) -> None:
    load(options.run, prevalence=parse_prevalence(options.prevalence)).export(options.out)
    print(options.out)
