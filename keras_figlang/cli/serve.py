"""Answer HTTP requests as TensorFlow Serving does, with a page for trying the run."""

import argparse

from keras_figlang.api import Model
from keras_figlang.cli.arguments import (
    add_head,
    add_prevalence,
    add_run,
    chosen_run,
    keywords,
    whole_number,
)
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.serving.settings import KEY_VARIABLE, ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--port", type=whole_number(0, 65535), help="default: 8501; 0 takes a free one"
    )
    parser.add_argument(
        "--host", metavar="ADDRESS", help="default: 127.0.0.1; any other needs a key"
    )
    parser.add_argument(
        "--api-key", metavar="KEY", help=f"default: {KEY_VARIABLE}, which other users cannot see"
    )
    parser.add_argument(
        "--no-api-key", action="store_true", help="let anyone who can reach the port use it"
    )
    parser.add_argument("--name", help="the model's name in URLs (default: the run folder's)")
    parser.add_argument(
        "--max-waiting-rows",
        type=whole_number(1),
        metavar="N",
        help=f"past this many, requests get 429 (default: {ServerSettings.max_waiting_rows})",
    )
    add_head(parser)
    add_prevalence(parser)


def run(options: argparse.Namespace) -> None:
    model = Model(chosen_run(options), parse_prevalence(options.prevalence))
    model.serve(**keywords(options, without=("run", "map_label", "head", "prevalence")))
