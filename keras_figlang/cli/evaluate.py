"""Score a run, or an answer file, against gold labels."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from keras_figlang.cli.arguments import add_data_dir, path
from keras_figlang.cli.outputs import check_output_file, write_output
from keras_figlang.cli.score_text import format_scores
from keras_figlang.data.answers import rows_by_id
from keras_figlang.data.conversations import read_conversations
from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.metrics import score
from keras_figlang.data.task import Task
from keras_figlang.data.tasks import TASKS, find_task
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor, recipe_of
from keras_figlang.runs.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--predictions",
        type=path,
        metavar="FILE",
        help="score this answer.txt or submission CSV; needs --task",
    )
    parser.add_argument("--task", help=f"{', '.join(TASKS)} (default: the run's own)")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument(
        "--split", type=str.casefold, choices=("test", "dev", "validation"), help="default: test"
    )
    rows.add_argument("--data", type=path, metavar="FILE", help="labelled JSON Lines to score on")
    add_data_dir(parser)
    parser.add_argument(
        "--answer",
        type=path,
        metavar="FILE",
        help="also write the shared task's answer.txt or submission CSV",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> None:
    if (options.run is None) == (options.predictions is None):
        raise InputError("Give either a run folder or --predictions.")
    trained = Run.open(options.run) if options.run else None
    task_name = options.task or (trained and trained.settings.task)
    if not task_name:
        raise InputError("--predictions needs --task, to know the gold labels.")
    task = find_task(task_name)
    if trained and trained.settings.target != task.target:
        raise InputError(f"{options.run} predicts {trained.settings.task}, not {task.name}.")
    split = None if options.data else options.split or "test"
    examples = _examples(task, split, trained, options)
    check_output_file(options.answer, inputs=[options.data, options.predictions], run=trained)
    scored = [row for row in examples if row.label is not None]
    if options.answer and not trained:
        raise InputError("--answer writes a run's predictions, so it needs a run folder.")

    if not trained:
        decided = task.read_predictions(options.predictions, examples)
    elif options.answer:
        decided = _write_answers(trained, task, examples, options.answer)
    else:
        decided = _decide(trained, scored)

    scores = score(task.target, task.target.encode(scored), decided, constant=task.constant)
    paper = _paper_score(task, trained) if split in ("test", "dev") else None
    caveat = task.caveat if split else None
    if options.json:
        context = {
            "task": task.name,
            "split": split,
            "rows": len(scored),
            "metric": task.target.metric,
            "labels": scores.by_label and list(scores.by_label),
        }
        print(json.dumps(context | asdict(scores) | {"paper": paper, "note": caveat}))
        return
    source = f"{task.name} {split}" if split else options.data
    print(f"{options.run or options.predictions} on {source}, {len(scored):,} rows")
    print(*filter(None, [caveat, format_scores(scores, task.target, paper)]), sep="\n")


def _decide(trained: Run, examples: list[Example]) -> np.ndarray:
    predictor = load_predictor(trained)
    return predictor.decide(predictor.predict(examples))


def _write_answers(trained: Run, task: Task, examples: list[Example], file: Path) -> np.ndarray:
    """An entry covers every row. Returns the decisions for those that are scored."""
    rows_by_id(examples)
    # A trial, so that a file that cannot be added to is refused before the work.
    task.format_predictions(examples, np.zeros((len(examples), task.target.outputs)), file)
    decided = _decide(trained, examples)
    write_output(file, task.format_predictions(examples, decided, file))
    return decided[[row.label is not None for row in examples]]


def _examples(
    task: Task, split: str | None, trained: Run | None, options: argparse.Namespace
) -> list[Example]:
    if split is None:
        return read_conversations(options.data, target=task.target)
    if split != "validation":
        return task.read(split, options.data_dir)
    if trained is None or trained.settings.task != task.name:
        raise InputError("--split validation needs a run, on the task that it was trained on.")
    examples = task.read("train", options.data_dir)
    if fingerprint(examples) != trained.settings.data:
        raise InputError(
            f"The {task.name} training file is not the one that {trained.folder} was trained on. "
            "Give that file's folder with --data-dir."
        )
    return [examples[row] for row in trained.record.validation_rows]


def _paper_score(task: Task, trained: Run | None) -> dict[str, Any] | None:
    """The paper's figure for the run's architecture, or else its best."""
    if not task.paper_scores:
        return None
    row = recipe_of(trained).paper_row if trained else None
    if row is None or row not in task.paper_scores:
        row = max(task.paper_scores, key=task.paper_scores.__getitem__)
    return {"model": row, task.paper_metric: task.paper_scores[row]}
