"""Train a model into a run folder, or resume one."""

import argparse
import logging
import shlex
import time

from keras_figlang.api.requests import training_request
from keras_figlang.cli import train_flags
from keras_figlang.cli.arguments import keywords, labelled_run
from keras_figlang.errors import InputError
from keras_figlang.reports.plan_text import format_duration
from keras_figlang.workflows import seeds
from keras_figlang.workflows.ready_models import folder_of
from keras_figlang.workflows.training import Training

log = logging.getLogger(__name__)

add_arguments = train_flags.add_arguments


def run(options: argparse.Namespace) -> None:
    started = time.monotonic()
    flags = keywords(options, without=("dry_run", "no_calibration", "map_label", "data", "seeds"))
    if options.map_label:
        if not (options.teacher or options.start_from):
            raise InputError("--map-label needs --from or --teacher.")
        flag = "start_from" if options.start_from else "teacher"
        flags[flag] = folder_of(labelled_run(options, flag))
    request = training_request(*options.data or (), **flags, calibrate=not options.no_calibration)
    requests = seeds.requests_for(request, options.seeds) if options.seeds else [request]
    if options.dry_run:
        print(Training(requests[0]).dry_run())
        if options.seeds:
            print(f"Seeds     {options.seeds}, each with a run like that")
    elif options.seeds:
        if runs := seeds.train_each(requests):
            print(seeds.format_summary(runs))
    elif finished := Training(request).run():
        elapsed, folder = format_duration(time.monotonic() - started), str(finished.folder)
        log.info("Done in %s. Next: figlang evaluate %s", elapsed, shlex.quote(folder))
        print(folder)
