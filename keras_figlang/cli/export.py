"""Write a run as a SavedModel, a .keras file or a LiteRT file."""

import argparse

from keras_figlang.api import Model
from keras_figlang.cli.arguments import add_head, add_prevalence, add_run, chosen_run, path
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.workflows.exporting import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--out",
        type=path,
        required=True,
        metavar="PATH",
        help="a new or empty folder, or a new .keras or .tflite file",
    )
    parser.add_argument(
        "--format",
        type=str.casefold,
        choices=FORMATS,
        help="default: as PATH ends, or else saved-model",
    )
    parser.add_argument(
        "--versioned",
        action="store_true",
        help="write the next numbered folder in PATH, for TensorFlow Serving",
    )
    add_head(parser)
    add_prevalence(parser)


def run(options: argparse.Namespace) -> None:
    model = Model(chosen_run(options), parse_prevalence(options.prevalence))
    print(model.export(options.out, format=options.format, versioned=options.versioned))
