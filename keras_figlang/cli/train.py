"""Train a model into a run folder, or resume one."""

import argparse
import logging
import shlex
import tempfile
import time
from pathlib import Path

from keras_figlang import __version__
from keras_figlang.cli import train_flags
from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.splits import stratified_rows, validation_rows
from keras_figlang.data.tasks import Task, find_task
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import choose_recipe, load_predictor
from keras_figlang.runs.claims import Claim
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Exportable, Plan, Recipe, TrainingData
from keras_figlang.runs.run import Record, Run, RunSettings
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)

add_arguments = train_flags.add_arguments


def run(options: argparse.Namespace) -> None:
    started = time.monotonic()
    task = find_task(options.task)
    recipe = choose_recipe(options.recipe, task.name, train_flags.recipe_overrides(options))
    execution = Execution(
        options.strategy, options.accumulate, options.checkpoint_seconds, options.precision
    )
    examples = task.read("train", options.data_dir)
    settings = RunSettings(
        task=task.name,
        target=task.target,
        data=fingerprint(examples),
        limit=options.limit,
        seed=options.seed,
        recipe=recipe.model_dump(mode="json"),
    )
    sample = _sample(examples, settings)
    held_out = validation_rows(list(sample.values()), seed=settings.seed)
    record = Record(
        package_version=__version__,
        settings=settings,
        validation_rows=tuple(row for index, row in enumerate(sample) if index in held_out),
    )
    data = _training_data(sample, record)
    if not execution.is_chief and not options.dry_run:
        _work_for_chief(recipe, data, execution)
        return

    claim = Claim(record, recipe, options.out)
    planned = Run(claim.folder(), record)
    if options.dry_run or not planned.model.finished:
        plan = _format_plan(task, data, recipe.plan(data, execution), planned.folder)
        if options.dry_run:
            print(plan)
            return
        log.info("%s\n", plan)
    with claim.hold() as held:
        # A resumed run keeps the split that it began with.
        _complete(held, recipe, _training_data(sample, held.record), execution)
    elapsed = _duration(time.monotonic() - started)
    log.info("Done in %s. Next: figlang evaluate %s", elapsed, shlex.quote(str(held.folder)))
    print(held.folder)


def _sample(examples: list[Example], settings: RunSettings) -> dict[int, Example]:
    """The rows to use, by their position in the file."""
    usable = [row for row, example in enumerate(examples) if example.response.strip()]
    if len(usable) < len(examples):
        log.warning("Skipping %d rows whose text is empty.", len(examples) - len(usable))
    chosen = stratified_rows(
        [examples[row] for row in usable], settings.limit or len(usable), seed=settings.seed
    )
    sample = {usable[index]: examples[usable[index]] for index in chosen}
    if missing := set(settings.target.names) - {example.label for example in sample.values()}:
        raise InputError(f"No training row has the label {min(missing)}. Train on more rows.")
    return sample


def _training_data(sample: dict[int, Example], record: Record) -> TrainingData:
    held_out = set(record.validation_rows)
    return TrainingData(
        target=record.settings.target,
        train=[example for row, example in sample.items() if row not in held_out],
        validation=[example for row, example in sample.items() if row in held_out],
        seed=record.settings.seed,
    )


def _work_for_chief(recipe: Recipe, data: TrainingData, execution: Execution) -> None:
    """Take part in a cluster's training, and keep nothing."""
    with tempfile.TemporaryDirectory() as unused:
        recipe.fit(data, Stage(Path(unused), Path(unused)), execution)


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
        "Estimate": f"about {_duration(plan.seconds)} from a cold start",
    }
    return "\n".join(f"{heading:<10}{text}" for heading, text in lines.items())


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
