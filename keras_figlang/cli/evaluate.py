"""Score a run, or an answer file, against gold labels."""

import argparse
import json
import logging
import os
from dataclasses import replace

from keras_figlang.api.requests import evaluation_request
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import (
    add_data_dir,
    add_prevalence,
    add_run,
    chosen_run,
    keywords,
    path,
)
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.score_text import format_scores
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows.evaluation import EvaluationRequest, evaluate, evaluate_answers
from keras_figlang.workflows.gold_rows import SPLITS

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser, nargs="?")
    parser.add_argument("--data", metavar="FILE", help="your labelled file to score on")
    parser.add_argument(
        "--split",
        type=str.casefold,
        choices=SPLITS,
        help="default: test, or validation for a run on your own data",
    )
    parser.add_argument("--task", help=f"{', '.join(TASKS)} (default: the run's own)")
    add_data_dir(parser)
    parser.add_argument(
        "--predictions",
        type=path,
        metavar="FILE",
        help="score this answer.txt or submission CSV; needs --task",
    )
    parser.add_argument(
        "--answer",
        type=path,
        metavar="FILE",
        help="also write the shared task's answer.txt or submission CSV",
    )
    report = parser.add_mutually_exclusive_group()
    report.add_argument(
        "--report", type=path, metavar="FILE", help="the HTML report (default: RUN.report.html)"
    )
    report.add_argument("--no-report", action="store_true", help="write none")
    parser.add_argument(
        "--include-trained", action="store_true", help="also score rows that the run was trained on"
    )
    add_prevalence(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    data_flags.add_file_flags(parser)


def run(options: argparse.Namespace) -> None:
    if (options.run is None) == (options.predictions is None):
        raise InputError("Give either a run folder or --predictions.")
    if options.predictions and options.map_label:
        raise InputError("--map-label needs a run.")
    own = ("run", "map_label", "predictions", "no_report", "json", "prevalence")
    flags = keywords(options, without=own)
    request = evaluation_request(**flags, prevalence=parse_prevalence(options.prevalence))
    if options.predictions:
        evaluation = evaluate_answers(options.predictions, request)
    else:
        trained = chosen_run(options)
        if not (options.report or options.no_report):
            request = _with_default_report(request, trained)
        predictor = load_predictor(trained).at_prevalence(request.prevalence)
        evaluation = evaluate(trained, predictor, request)
    if options.json:
        print(json.dumps(evaluation.as_dict()))
        return
    subject = options.run or options.predictions
    print(f"{subject} on {evaluation.source}, {len(evaluation.rows):,} rows")
    print(*filter(None, [evaluation.note, format_scores(evaluation)]), sep="\n")


def _with_default_report(request: EvaluationRequest, trained: Run) -> EvaluationRequest:
    if os.access(trained.report.parent, os.W_OK):
        return replace(request, report=trained.report)
    log.warning("%s is read-only. For the HTML report, pass --report FILE.", trained.report.parent)
    return request
