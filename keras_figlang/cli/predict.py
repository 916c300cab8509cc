"""Predict a file of any size, standard input, or one conversation."""

import argparse
import logging
import sys
from contextlib import nullcontext

from keras_figlang.api.inputs import Reading
from keras_figlang.cli import data_flags
from keras_figlang.cli.arguments import (
    add_head,
    add_prevalence,
    add_run,
    chosen_run,
    keywords,
    path,
)
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_heads
from keras_figlang.reports.wording import describe_columns
from keras_figlang.runs.prevalence import parse_prevalence
from keras_figlang.workflows import prediction, result_files
from keras_figlang.workflows.outputs import check_output_file, is_stream, open_output
from keras_figlang.workflows.run_data import column_choice

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="CSV, TSV, JSON Lines, JSON, Parquet, xlsx or plain text; - is standard input",
    )
    data_flags.add_conversation_flags(parser)
    parser.add_argument(
        "--output",
        type=path,
        metavar="FILE",
        help="write here instead of printing; if stopped, the same command resumes",
    )
    parser.add_argument(
        "--output-format",
        type=str.casefold,
        choices=result_files.FORMATS,
        help="default: as --output's name ends, or jsonl",
    )
    parser.add_argument(
        "--keep",
        action="append",
        metavar="COLUMN",
        help="carry this column through, or all; may be repeated",
    )
    add_head(parser)
    add_prevalence(parser)
    data_flags.add_file_flags(parser, labels=False)


def run(options: argparse.Namespace) -> None:
    reading, _ = Reading.split(keywords(options))
    trained, source, output = chosen_run(options), _source(options, reading), options.output
    kind = result_files.format_of(output, options.output_format)
    to_file = output is not None and not is_stream(output)
    if kind in result_files.BINARY_FORMATS and not to_file:
        raise InputError(f"Output as {kind} goes to a file. Name one with --output.")
    check_output_file(output, inputs=[source], run=trained)
    prevalence = parse_prevalence(options.prevalence)
    heads = load_heads(trained, prevalence)
    choice = column_choice(trained, reading.keeping(options.keep))
    with open_posts(source, choice if isinstance(source, DataFile) else ColumnChoice()) as posts:
        if isinstance(source, DataFile):
            log.info("Columns of %s: %s", source.name, describe_columns(posts.columns))
        if to_file:
            model = f"{trained.digest()} {prevalence} {trained.precision}"
            prediction.write_resumably(heads, model, posts, output, kind)
            return
        with open_output(output) if output else nullcontext(sys.stdout.buffer) as file:
            results = prediction.stream(heads, posts, file.flush)
            result_files.write_table(
                file, results, prediction.layout_of(heads, posts).columns, kind
            )


def _source(options: argparse.Namespace, reading: Reading) -> Source:
    if options.text is not None and options.file is None:
        if reading.columns.by_role or reading.file or options.keep:
            raise InputError("The flags that say how to read a file do not go with --text.")
        return data_flags.conversation(options)
    if options.text is not None or (options.file is None and sys.stdin.isatty()):
        raise InputError("Give either a file or --text.")
    if options.context:
        raise InputError("--context goes with --text. In a file, give each row a context.")
    return reading.sources(options.file or "-")[0]  # type: ignore[return-value]
