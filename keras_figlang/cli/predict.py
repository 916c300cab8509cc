"""Print a run's predictions as JSON Lines."""

import argparse
import json
import sys

from keras_figlang.cli.arguments import path
from keras_figlang.cli.outputs import check_output_file, write_output
from keras_figlang.data.conversations import encodable, read_conversations
from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.run import Run

_UNSCORED = {"label": None, "probabilities": None, "error": "empty text"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="a run folder")
    parser.add_argument("file", nargs="?", type=path, metavar="FILE", help="JSON Lines to predict")
    parser.add_argument("--text", help="one response to predict, in place of a file")
    parser.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="TURN",
        help="a turn before --text; repeat it, oldest first",
    )
    parser.add_argument(
        "--output", type=path, metavar="FILE", help="write here instead of printing"
    )


def run(options: argparse.Namespace) -> None:
    trained = Run.open(options.run)
    examples = _examples(options)
    check_output_file(options.output, inputs=[options.file], run=trained)
    scored = iter(
        load_predictor(trained).predict([row for row in examples if row.response.strip()])
    )
    target = trained.settings.target
    lines = (
        json.dumps(
            {"id": row.id} | (target.describe(next(scored)) if row.response.strip() else _UNSCORED)
        )
        + "\n"
        for row in examples
    )
    if options.output:
        write_output(options.output, "".join(lines))
    else:
        sys.stdout.writelines(lines)


def _examples(options: argparse.Namespace) -> list[Example]:
    if (options.file is None) == (options.text is None):
        raise InputError("Give either a JSON Lines file or --text.")
    if options.file:
        if options.context:
            raise InputError('--context goes with --text. In a file, give each row a "context".')
        return read_conversations(options.file)
    if not options.text.strip():
        raise InputError("--text is empty.")
    return [Example(1, encodable(options.text), tuple(map(encodable, options.context)))]
