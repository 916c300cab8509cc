"""Show or clear the cache of frozen-trunk states."""

import argparse

from keras_figlang.runs.state_cache import StateCache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")


def run(options: argparse.Namespace) -> None:
    cache = StateCache()
    if options.action == "clear":
        cache.clear()
    entries, size = cache.usage()
    print(
        f"{cache.folder}: {entries:,} texts, {size / 1e9:.2f} GB of at most {cache.limit / 1e9:g}"
    )
