"""Write a run as a SavedModel that takes raw strings."""

import argparse

from keras_figlang.cli.arguments import path
from keras_figlang.errors import InputError
from keras_figlang.recipes.exporting import export
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--out", type=path, required=True, metavar="DIR", help="a new or empty folder"
    )


def run(options: argparse.Namespace) -> None:
    trained, folder = Run.open(options.run), options.out.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{options.out} is in use. Give a new or empty folder.")
    export(load_predictor(trained), folder)
    print(options.out)
