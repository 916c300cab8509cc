"""Score a run, or an answer file, against gold labels."""

import argparse
import json
import logging
import os
from pathlib import Path

import numpy as np

from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import add_data_dir, add_prevalence, path
from keras_figlang.data.tasks.answers import rows_by_id
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.evaluation import Evaluation
from keras_figlang.reports.html_report import html_report
from keras_figlang.reports.score_text import format_scores
from keras_figlang.runs.predictor import Predictor
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows.evaluation import GoldRows, gold_rows
from keras_figlang.workflows.outputs import check_output_file, write_output

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=path, metavar="RUN", help="a run folder")
    parser.add_argument("--data", metavar="FILE", help="your labelled file to score on")
    parser.add_argument(
        "--split",
        type=str.casefold,
        choices=("test", "dev", "validation"),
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
        "--report", type=path, metavar="FILE", help="the HTML report (default: RUN/report.html)"
    )
    report.add_argument("--no-report", action="store_true", help="write none")
    add_prevalence(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    data_flags.add_file_flags(parser)


def run(options: argparse.Namespace) -> None:
    if (options.run is None) == (options.predictions is None):
        raise InputError("Give either a run folder or --predictions.")
    if options.predictions and not options.task:
        raise InputError("--predictions needs --task, to know the gold labels.")
    if options.predictions and (options.answer or options.report or options.prevalence):
        raise InputError("--answer, --report and --prevalence need a run folder.")
    trained = Run.open(options.run) if options.run else None
    data = data_flags.data_file(options.data, options)
    rows = gold_rows(
        trained,
        task_name=options.task,
        split=options.split,
        data=data,
        columns=data_flags.columns(options),
        data_dir=options.data_dir,
    ).at_prevalence(parse_prevalence(options.prevalence))
    if trained:
        for output in (options.answer, options.report):
            check_output_file(output, inputs=[data, trained.record.data_file], run=trained)
        evaluation = _evaluate(trained, rows, options)
    else:
        decided = rows.task.read_predictions(options.predictions, rows.examples)
        evaluation = rows.evaluation(decided, None)
    if options.json:
        print(json.dumps(evaluation.as_dict()))
        return
    print(f"{options.run or options.predictions} on {rows.source}, {len(rows.scored):,} rows")
    scores = format_scores(evaluation.scores, rows.task.target, evaluation.paper)
    print(*filter(None, [rows.note, scores]), sep="\n")


def _evaluate(trained: Run, rows: GoldRows, options: argparse.Namespace) -> Evaluation:
    predictor = load_predictor(trained).at_prevalence(parse_prevalence(options.prevalence))
    if options.answer:
        outputs = _write_answers(predictor, rows, options.answer)
    else:
        outputs = predictor.predict(rows.scored)
    evaluation = rows.evaluation(predictor.decide(outputs), trained)
    if not (options.report or options.no_report or os.access(trained.folder, os.W_OK)):
        log.warning("%s is read-only. For the HTML report, pass --report FILE.", trained.folder)
    elif not options.no_report:
        report = options.report or trained.folder / "report.html"
        write_output(report, html_report(trained, evaluation, outputs))
        log.info("Report: %s", report)
    return evaluation


def _write_answers(predictor: Predictor, rows: GoldRows, file: Path) -> np.ndarray:
    """An entry covers every row. Returns the outputs for those that are scored."""
    task, examples = rows.task, rows.examples
    # A trial, so that a file that cannot be added to is refused before the work.
    task.format_predictions(examples, np.zeros((len(examples), task.target.outputs)), file)
    rows_by_id(examples)
    outputs = predictor.predict(examples)
    write_output(file, task.format_predictions(examples, predictor.decide(outputs), file))
    return outputs[rows.labelled]
