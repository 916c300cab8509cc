"""Show which words and context turns moved a prediction."""

import argparse
import json
from dataclasses import asdict

from keras_figlang.api import Model
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import add_prevalence, add_run, chosen_run
from keras_figlang.reports.explanation import format_explanation
from keras_figlang.runs.prevalence import parse_prevalence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    data_flags.add_conversation_flags(parser, required=True)
    parser.add_argument(
        "--label", help="the label to explain (default: the positive class, or the leading label)"
    )
    add_prevalence(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> None:
    trained = chosen_run(options)
    model, columns = Model(trained, parse_prevalence(options.prevalence)), trained.settings.columns
    found = model.explain(options.text, options.context, label=options.label)
    print(
        json.dumps(asdict(found))
        if options.json
        else format_explanation(found, columns.label if columns else None)
    )
