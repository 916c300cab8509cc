"""Print a run's predictions as JSON Lines."""

import argparse
import json
import sys

import numpy as np

from keras_figlang.cli.arguments import path
from keras_figlang.cli.outputs import check_output_file, write_output
from keras_figlang.data.conversations import encodable, read_conversations
from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.runs.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="a run folder")
    parser.add_argument("file", nargs="?", type=path, metavar="FILE", help="JSON Lines to predict")
    parser.add_argument(
        "--text",
        help="one response to predict, in place of a file; --text='-...' if it opens with -",
    )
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
    predictor = load_predictor(trained)
    outputs = predictor.predict([row for row in examples if row.response.strip()])
    scored = map(predictor.target.describe, outputs, predictor.decide(outputs))
    zeros = np.zeros(predictor.target.outputs)
    unscored = dict.fromkeys(predictor.target.describe(zeros, zeros)) | {"error": "empty text"}
    lines = (
        json.dumps({"id": row.id} | (next(scored) if row.response.strip() else unscored)) + "\n"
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
