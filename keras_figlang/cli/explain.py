"""Show which words and context turns moved a prediction."""

import argparse
import json
from dataclasses import asdict

from keras_figlang.api import Model
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import add_head, add_json, add_prevalence, add_run, chosen_run
from keras_figlang.reports.explanation import format_explanation
from keras_figlang.reports.wording import under_headings
from keras_figlang.runs.heads import nested
from keras_figlang.runs.prevalence import parse_prevalence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    data_flags.add_conversation_flags(parser, required=True)
    parser.add_argument(
        "--label", help="the label to explain (default: the positive class, or the leading label)"
    )
    add_head(parser)
    add_prevalence(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> None:
    trained = chosen_run(options)
    model, columns = Model(trained, parse_prevalence(options.prevalence)), trained.settings.columns
    found = model.explain(options.text, options.context, label=options.label)
    by_head = found if isinstance(found, dict) else {"": found}
    if options.json:
        print(json.dumps(nested({name: asdict(each) for name, each in by_head.items()})))
        return
    column = columns.label if columns else None
    print(
        under_headings(
            {name: format_explanation(each, name or column) for name, each in by_head.items()}
        )
    )
