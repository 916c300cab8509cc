"""Train a model into a run folder, or resume one."""

import argparse
import logging
import shlex
import tempfile
import time
from pathlib import Path
from typing import get_args

from keras_figlang import __version__
from keras_figlang.cli.arguments import add_data_dir, path, whole_number
from keras_figlang.data.examples import fingerprint
from keras_figlang.data.splits import split_by_thread, stratified_sample
from keras_figlang.data.tasks import TASKS, Task, find_task
from keras_figlang.errors import InputError
from keras_figlang.neural.settings import Architecture
from keras_figlang.recipes.loading import choose_recipe, load_predictor
from keras_figlang.recipes.named import NAMED
from keras_figlang.runs.claims import check_folder, claim, default_folder
from keras_figlang.runs.execution import STRATEGIES, Execution
from keras_figlang.runs.interfaces import Exportable, Plan, Recipe, TrainingData
from keras_figlang.runs.run import Record, Run, Settings
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)

_RECIPE_FLAGS = {
    "arch": ("NAME", f"the architecture: {', '.join(get_args(Architecture))}"),
    "encoder": ("NAME", "a Hugging Face name or a local folder: BERT, RoBERTa or XLM-R"),
    "turns": ("N", "how many of the newest context turns to read, or all; 0 is response only"),
    "train_layers": ("N", "how many of the top layers to train, or all"),
    "epochs": ("N", "passes over the training rows; the best is kept"),
    "batch_size": ("N", "rows in each update, over all devices"),
    "learning_rate": ("RATE", "the encoder's peak learning rate"),
    "max_length": ("N", "tokens in each encoder input"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", required=True, help=", ".join(TASKS))
    parser.add_argument("--recipe", default="default", help=f"{', '.join(NAMED)}, or a JSON file")
    parser.add_argument(
        "--out", type=path, metavar="DIR", help="the run folder (default: saved_models/TASK-ARCH)"
    )
    parser.add_argument(
        "--limit", type=whole_number(1), metavar="N", help="use a stratified sample of N rows"
    )
    parser.add_argument(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="for the sample, split, order and new weights (default: 0)",
    )
    add_data_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan and stop")
    overrides = parser.add_argument_group("in place of the recipe's settings")
    for field, (metavar, description) in _RECIPE_FLAGS.items():
        parse = str if field == "encoder" else str.casefold
        overrides.add_argument(
            f"--{field.replace('_', '-')}", type=parse, metavar=metavar, help=description
        )
    devices = parser.add_argument_group("how to run (these may change when a run resumes)")
    devices.add_argument(
        "--strategy", type=str.casefold, choices=STRATEGIES, default=Execution.strategy
    )
    devices.add_argument(
        "--accumulate",
        type=whole_number(1, 4096),
        default=Execution.accumulate,
        metavar="N",
        help="take each batch in N parts, to save memory",
    )
    devices.add_argument(
        "--checkpoint-seconds",
        type=whole_number(0),
        default=Execution.checkpoint_seconds,
        metavar="N",
        help="time between checkpoints (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> None:
    started = time.monotonic()
    task = find_task(options.task)
    flags = {
        field: value for field in _RECIPE_FLAGS if (value := getattr(options, field)) is not None
    }
    recipe = choose_recipe(options.recipe, task.name, flags)
    execution = Execution(options.strategy, options.accumulate, options.checkpoint_seconds)
    is_chief = execution.is_chief
    data, record = _prepare(task, recipe, options)
    folder = options.out or default_folder(
        Path("saved_models", f"{task.name}-{recipe.short_name}"), record.settings
    )
    if is_chief:
        check_folder(folder, record.settings)

    if not Run(folder, record).model.finished or options.dry_run:
        plan = _format_plan(task, data, recipe.plan(data, execution), folder)
        if options.dry_run:
            print(plan)
            return
        log.info("%s\n", plan)
    if not is_chief:
        with tempfile.TemporaryDirectory() as unused:
            recipe.fit(data, Stage(Path(unused), Path(unused)), execution)
        return
    with claim(folder, record) as claimed:
        _complete(claimed, recipe, data, execution)
    log.info(
        "Done in %s. Next: figlang evaluate %s",
        _duration(time.monotonic() - started),
        shlex.quote(str(folder)),
    )
    print(folder)


def _prepare(
    task: Task, recipe: Recipe, options: argparse.Namespace
) -> tuple[TrainingData, Record]:
    examples = task.read("train", options.data_dir)
    usable = [example for example in examples if example.response.strip()]
    if len(usable) < len(examples):
        log.warning("Skipping %d rows whose text is empty.", len(examples) - len(usable))
    sample = stratified_sample(usable, options.limit or len(usable), seed=options.seed)
    if missing := set(task.target.names) - {example.label for example in sample}:
        raise InputError(f"No training row has the label {min(missing)}. Train on more rows.")
    train, validation = split_by_thread(sample, seed=options.seed)
    held_out = set(map(id, validation))
    settings = Settings(
        task=task.name,
        target=task.target,
        data=fingerprint(examples),
        limit=options.limit,
        seed=options.seed,
        recipe=recipe.model_dump(mode="json"),
    )
    record = Record(
        package_version=__version__,
        settings=settings,
        validation_rows=tuple(
            row for row, example in enumerate(examples) if id(example) in held_out
        ),
    )
    return TrainingData(task.target, train, validation, options.seed), record


def _complete(run: Run, recipe: Recipe, data: TrainingData, execution: Execution) -> None:
    if run.model.finished:
        log.info("%s is already trained with these settings.", run.folder)
    recipe.fit(data, run.model, execution)
    run.model.discard_scratch()
    if not run.saved_model.exists():
        predictor = load_predictor(run)
        if isinstance(predictor, Exportable):
            log.info("Exporting %s", run.saved_model)
            predictor.export(run.saved_model)


def _format_plan(task: Task, data: TrainingData, plan: Plan, folder: Path) -> str:
    rows = f"{len(data.train):,} training rows, {len(data.validation):,} validation rows"
    lines = {
        "Task": f"{task.name}: {rows}",
        **({"Note": task.caveat} if task.caveat else {}),
        **plan.details,
        "Folder": str(folder),
        "Estimate": f"about {_duration(plan.seconds)}",
    }
    return "\n".join(f"{heading:<10}{text}" for heading, text in lines.items())


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
