"""Score a run or an answer file against gold labels, or compare runs."""

import argparse
import json
import logging
import os
from dataclasses import replace

from keras_figlang.api.requests import evaluation_request
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import (
    add_data_dir,
    add_json,
    add_prevalence,
    add_run,
    keywords,
    label_map,
    path,
)
from keras_figlang.data.targets import Score
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_heads
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.paired_scores import format_paired_scores
from keras_figlang.reports.score_text import format_scores
from keras_figlang.reports.wording import under_headings
from keras_figlang.runs.heads import nested
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows.comparison import compare
from keras_figlang.workflows.evaluation import EvaluationRequest, evaluate, evaluate_answers, picked
from keras_figlang.workflows.gold_rows import SPLITS
from keras_figlang.workflows.ready_models import open_run

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser, nargs="*")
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
    parser.add_argument("--by", metavar="COLUMN", help="also score each slice of the rows")
    add_json(parser)
    data_flags.add_file_flags(parser)


def run(options: argparse.Namespace) -> None:
    if bool(options.run) == bool(options.predictions):
        raise InputError("Give either a run folder or --predictions.")
    if options.predictions and (options.map_label or options.precision):
        raise InputError(f"--{'precision' if options.precision else 'map-label'} needs a run.")
    own = ("run", "map_label", "precision", "predictions", "no_report", "json", "prevalence")
    flags = keywords(options, without=own)
    request = evaluation_request(**flags, prevalence=parse_prevalence(options.prevalence))
    opened = (open_run(name).with_precision(options.precision) for name in options.run)
    runs = _mapped([picked(each, request)[0] for each in opened], label_map(options))
    if len(runs) > 1:
        paired = compare(runs, request).as_dict()
        print(json.dumps(paired) if options.json else format_paired_scores(paired))
        return
    if options.predictions:
        found = evaluate_answers(options.predictions, request)
    else:
        trained, request = picked(runs[0], request)
        if not (options.report or options.no_report):
            request = _with_default_report(request, trained)
        found = evaluate(trained, load_heads(trained, request.prevalence), request)
    if options.json:
        print(json.dumps(nested({name: each.as_dict() for name, each in found.items()})))
    else:
        subject = options.predictions or options.run[0]
        print(under_headings({name: _text(subject, each) for name, each in found.items()}))


def _mapped(runs: list[Run], labels: dict[str, str]) -> list[Run]:
    """Each run takes the labels that it has. One that none has is refused by the first."""

    def has(run: Run, label: str) -> bool:
        target = run.head(None).settings.target
        return not isinstance(target, Score) and target.index(label) is not None

    unknown = {old: new for old, new in labels.items() if not any(has(run, old) for run in runs)}
    own = ({old: new for old, new in labels.items() if has(run, old)} | unknown for run in runs)
    return [run.with_labels(names) if names else run for run, names in zip(runs, own, strict=True)]


def _text(subject: object, evaluation: Evaluation) -> str:
    title = f"{subject} on {evaluation.source}, {len(evaluation.rows):,} rows"
    return "\n".join(filter(None, [title, evaluation.note, format_scores(evaluation)]))


def _with_default_report(request: EvaluationRequest, trained: Run) -> EvaluationRequest:
    if os.access(trained.report.parent, os.W_OK):
        return replace(request, report=trained.report)
    log.warning("%s is read-only. For the HTML report, pass --report FILE.", trained.report.parent)
    return request
