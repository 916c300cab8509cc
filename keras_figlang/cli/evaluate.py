"""Score a run, or an answer file, against gold labels."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from keras_figlang.cli.arguments import add_data_dir, path
from keras_figlang.cli.outputs import check_output_file, write_output
from keras_figlang.data.answers import format_answers, read_answers, rows_by_id
from keras_figlang.data.conversations import read_conversations
from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.metrics import Scores, score
from keras_figlang.data.tasks import TASKS, Task, find_task
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor, recipe_of
from keras_figlang.runs.run import Run

_METRIC_NAMES = {
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro-F1",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--predictions", type=path, metavar="FILE", help="score this answer.txt; needs --task"
    )
    parser.add_argument("--task", help=f"{', '.join(TASKS)} (default: the run's own)")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument(
        "--split", type=str.casefold, choices=("test", "dev", "validation"), help="default: test"
    )
    rows.add_argument("--data", type=path, metavar="FILE", help="labelled JSON Lines to score on")
    add_data_dir(parser)
    parser.add_argument(
        "--answer", type=path, metavar="FILE", help="also write the shared task's answer.txt"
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
    split = None if options.data else options.split or "test"
    examples = _examples(task, split, trained, options)
    check_output_file(options.answer, inputs=[options.data, options.predictions], run=trained)
    if options.answer:
        rows_by_id(examples)

    if trained:
        predicted = task.target.decide(load_predictor(trained).predict(examples))
    else:
        predicted = read_answers(options.predictions, examples, task.target)
    if options.answer:
        write_output(options.answer, format_answers(examples, predicted, task.target))

    scores = score(task.target.encode(examples), predicted, len(task.target.names))
    paper = _paper_score(task, trained) if split == "test" else None
    caveat = task.caveat if split else None
    if options.json:
        context = {
            "task": task.name,
            "split": split,
            "rows": len(examples),
            "labels": task.target.names,
        }
        print(json.dumps(context | asdict(scores) | {"paper": paper, "note": caveat}))
        return
    source = f"{task.name} {split}" if split else options.data
    print(f"{options.run or options.predictions} on {source}, {len(examples):,} rows")
    print(*filter(None, [caveat, _format(scores, task.target.names, paper)]), sep="\n")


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
    best = max(task.paper_scores, key=task.paper_scores.__getitem__)
    row = (recipe_of(trained).paper_row if trained else None) or best
    return {"model": f"roberta-large {row}", "macro_f1": task.paper_scores[row]}


def _format(scores: Scores, labels: tuple[str, ...], paper: dict[str, Any] | None) -> str:
    lines = [""]
    for metric, name in _METRIC_NAMES.items():
        value, low, high = (
            100 * part for part in (scores.metrics[metric], *scores.intervals[metric])
        )
        lines.append(f"{name:<19}{value:6.2f}   95% interval {low:.1f} to {high:.1f}")
    lines.append(
        f"{'Constant baseline':<19}{100 * scores.constant_baseline['macro_f1']:6.2f}   macro-F1"
    )
    if paper:
        lines.append(f"{'Paper':<19}{100 * paper['macro_f1']:6.2f}   macro-F1, {paper['model']}")
    width = max(map(len, labels)) + 2
    lines += ["", "Confusion matrix (rows: gold, columns: predicted)"]
    for heading, cells in [("", labels), *zip(labels, scores.confusion, strict=True)]:
        lines.append(f"{heading:<{width}}" + "".join(f"{cell:>{width}}" for cell in cells))
    return "\n".join(lines)
