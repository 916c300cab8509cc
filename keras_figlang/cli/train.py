"""Train a model into a run folder, or resume one."""

import argparse
import logging
import shlex
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from keras_figlang import __version__
from keras_figlang.cli import train_flags
from keras_figlang.cli.plan_text import format_duration, format_plan
from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.splits import (
    apart_from,
    stratified_rows,
    stratified_sample,
    validation_rows,
)
from keras_figlang.data.targets import Classes
from keras_figlang.data.tasks import find_task
from keras_figlang.errors import InputError
from keras_figlang.neural.cluster import connected
from keras_figlang.neural.recipe import FineTune
from keras_figlang.neural.stored import StoredNetwork, discard_unused_bases
from keras_figlang.recipes.exporting import TREES_STAY_BEHIND, export, has_trees
from keras_figlang.recipes.loading import choose_recipe, load_predictor
from keras_figlang.runs.claims import Claim
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Recipe, TrainingData
from keras_figlang.runs.run import Record, Run, RunSettings
from keras_figlang.runs.stage import Stage

log = logging.getLogger(__name__)

add_arguments = train_flags.add_arguments


def run(options: argparse.Namespace) -> None:
    started = time.monotonic()
    task = find_task(options.task)
    recipe = choose_recipe(options.recipe, task.name, train_flags.recipe_overrides(options))
    recipe.check(task)
    execution = connected(
        Execution(
            options.strategy, options.accumulate, options.checkpoint_seconds, options.precision
        )
    )
    if options.dry_run and execution.multi_worker:
        # The local devices, since joining the cluster would wait for the other workers.
        execution = replace(execution, strategy="mirrored")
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
    data = _training_data(examples, sample, record)
    if not execution.is_chief and not options.dry_run:
        _work_for_chief(recipe, data, execution)
        return

    claim = Claim(record, recipe, options.out)
    planned = Run(claim.folder(), record)
    if options.dry_run or not planned.model.finished:
        plan = format_plan(task, data, recipe.plan(data, execution), planned.folder)
        if options.dry_run:
            print(plan)
            return
        log.info("%s\n", plan)
    with claim.hold() as held:
        # A resumed run keeps the split that it began with.
        _complete(held, recipe, _training_data(examples, sample, held.record), execution)
    elapsed = format_duration(time.monotonic() - started)
    log.info("Done in %s. Next: figlang evaluate %s", elapsed, shlex.quote(str(held.folder)))
    print(held.folder)


def _sample(examples: list[Example], settings: RunSettings) -> dict[int, Example]:
    """The labelled rows to use, by their position."""
    labelled = [row for row, example in enumerate(examples) if example.label is not None]
    usable = [row for row in labelled if examples[row].response.strip()]
    if len(usable) < len(labelled):
        log.warning("Skipping %d rows whose text is empty.", len(labelled) - len(usable))
    chosen = stratified_rows(
        [examples[row] for row in usable], settings.limit or len(usable), seed=settings.seed
    )
    sample = {usable[index]: examples[usable[index]] for index in chosen}
    present = {example.label for example in sample.values()}
    if isinstance(settings.target, Classes) and len(present) < 2:
        missing = min(set(settings.target.names) - present)
        raise InputError(f"No training row has the label {missing}. Train on more rows.")
    return sample


def _training_data(
    examples: list[Example], sample: dict[int, Example], record: Record
) -> TrainingData:
    settings, held_out = record.settings, set(record.validation_rows)
    validation = [example for row, example in sample.items() if row in held_out]
    pool = [row for row in examples if row.label is None and row.response.strip()]
    pool = stratified_sample(pool, settings.limit or len(pool), seed=settings.seed)
    return TrainingData(
        target=settings.target,
        train=[example for row, example in sample.items() if row not in held_out],
        validation=validation,
        seed=settings.seed,
        unlabelled=apart_from(validation, pool),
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
    # The other recipes finish without TensorFlow.
    if run.saved_model.exists() or not any(isinstance(part, FineTune) for part in recipe.walk()):
        return
    predictor = load_predictor(run)
    networks = [member for _, member in predictor.members if isinstance(member, StoredNetwork)]
    discard_unused_bases(run.model, networks)
    if has_trees(predictor):
        log.info(TREES_STAY_BEHIND)
    else:
        log.info("Exporting %s", run.saved_model)
        export(predictor, run.saved_model)
