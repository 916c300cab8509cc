"""Run rows of the papers' tables, and write the comparison."""

import argparse
import itertools
import logging
from pathlib import Path

from keras_figlang.cli.arguments import add_data_dir, path, whole_number
from keras_figlang.cli.train_flags import add_execution_flags, execution_flags
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.reproduce.comparison import as_csv, as_markdown, compare
from keras_figlang.reproduce.reproduction import Reproduction, find_rows
from keras_figlang.reproduce.table_rows import TABLE_ROWS
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.run_folder import DEFAULT_PARENT

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help="names or patterns, such as 'reddit-paper-*'"
    )
    parser.add_argument(
        "--seeds", type=whole_number(1, 100), default=1, metavar="N", help="run seeds 0 to N - 1"
    )
    parser.add_argument(
        "--results",
        type=path,
        default=Path("benchmarks/results"),
        metavar="DIR",
        help="for the predictions and the tables (default: %(default)s)",
    )
    parser.add_argument(
        "--runs",
        type=path,
        default=DEFAULT_PARENT / "rows",
        metavar="DIR",
        help="for the models (default: %(default)s)",
    )
    add_data_dir(parser)
    add_execution_flags(parser)


def run(options: argparse.Namespace) -> None:
    reproduction = Reproduction(
        options.results, options.runs, options.data_dir, execution_flags(options)
    )
    rows, failed = find_rows(options.rows), []
    try:
        for seed, row in itertools.product(range(options.seeds), rows):
            try:
                reproduction.finish(row, seed)
            except InputError as error:
                log.warning("%s", error)
                failed.append(row.name)
    finally:
        _write_tables(reproduction)
    if failed:
        raise InputError(f"These rows did not finish: {', '.join(dict.fromkeys(failed))}.")


def _write_tables(reproduction: Reproduction) -> None:
    measured = {
        name: found for name, row in TABLE_ROWS.items() if (found := reproduction.measured(row))
    }
    lines = [
        compare(name, TASKS[row.task], row.paper, row.references, measured)
        for name, row in TABLE_ROWS.items()
    ]
    write_text(reproduction.results / "table.csv", as_csv(lines))
    write_text(reproduction.results / "table.md", table := as_markdown(lines))
    print(table, end="")
    log.info("The tables are in %s.", reproduction.results.absolute())
