"""Train a model into a run folder, or resume one."""

import argparse
import logging
import shlex
import time

from keras_figlang.cli import data_flags, train_flags
from keras_figlang.reports.plan_text import format_duration
from keras_figlang.runs.execution import Execution
from keras_figlang.workflows.training import Request, Training

log = logging.getLogger(__name__)

add_arguments = train_flags.add_arguments


def run(options: argparse.Namespace) -> None:
    started = time.monotonic()
    request = Request(
        task=options.task,
        data=data_flags.data_file(options.data, options),
        dev=data_flags.data_file(options.dev, options),
        columns=data_flags.columns(options),
        labels=data_flags.label_options(options),
        unlabelled=data_flags.data_file(options.unlabelled, options),
        recipe=options.recipe,
        overrides=train_flags.recipe_overrides(options),
        teacher=options.teacher,
        out=options.out,
        limit=options.limit,
        seed=options.seed,
        data_dir=options.data_dir,
        calibrate=not options.no_calibration,
        execution=Execution(
            options.strategy, options.accumulate, options.checkpoint_seconds, options.precision
        ),
    )
    training = Training(request)
    if options.dry_run:
        print(training.dry_run())
    elif finished := training.run():
        elapsed, folder = format_duration(time.monotonic() - started), str(finished.folder)
        log.info("Done in %s. Next: figlang evaluate %s", elapsed, shlex.quote(folder))
        print(folder)
