"""Put a run on the Hugging Face Hub, without its paths, logs and row hashes."""

import argparse

from keras_figlang.workflows.ready_models import open_run
from keras_figlang.workflows.sharing import upload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, or hf://owner/name")
    parser.add_argument("repository", metavar="hf://OWNER/NAME", help="made if it does not exist")
    parser.add_argument(
        "--public", action="store_true", help="let anyone fetch a new repository (default: private)"
    )


def run(options: argparse.Namespace) -> None:
    print(upload(open_run(options.run), options.repository, public=options.public))
