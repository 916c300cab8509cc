"""The entry point: picks a command, and turns errors into messages and exit codes."""

import argparse
import atexit
import errno
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence

from keras_figlang.cli import (
    audit,
    cache,
    evaluate,
    explain,
    export,
    predict,
    reproduce,
    serve,
    suggest,
    train,
    tune,
    upload,
)
from keras_figlang.cli.arguments import Parser
from keras_figlang.errors import InputError, TrainingError
from keras_figlang.version import __version__

_COMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "predict": predict,
    "explain": explain,
    "tune": tune,
    "suggest": suggest,
    "audit": audit,
    "serve": serve,
    "export": export,
    "upload": upload,
    "reproduce": reproduce,
    "cache": cache,
}


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _collect_garbage_seldom()
    _log_to_standard_error()
    options = argparse.Namespace(command=None)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _parse(sys.argv[1:] if arguments is None else arguments, options)
        _COMMANDS[options.command].run(options)
        sys.stdout.flush()
        return 0
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except TrainingError as error:
        return _fail(f"error: {error}", 1)
    except KeyboardInterrupt:
        return _fail(f"Stopped.{_how_to_resume(options)}", 130)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = f"Free some space; 'figlang cache clear' may help.{_how_to_resume(options)}"
            return _fail(f"error: The disk is full ({error.strerror}). {advice}", 1)
        return _fail(f"error: {error}", 2)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _parse(arguments: Sequence[str], options: argparse.Namespace) -> None:
    parser = Parser(prog="figlang", description="Detect figurative language.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        commands.add_parser(name, help=module.__doc__, description=module.__doc__)
    # In two steps, since only a parser without commands lets flags come between file names.
    parser.parse_args(arguments[:1], options)
    command = commands.choices[options.command]
    _COMMANDS[options.command].add_arguments(command)
    command.parse_intermixed_args(arguments[1:], options)


def _collect_garbage_seldom() -> None:
    """In a process of our own. Walking TensorFlow's modules takes a third of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _log_to_standard_error() -> None:
    log = logging.getLogger("keras_figlang")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False


def _how_to_resume(options: argparse.Namespace) -> str:
    resumable = options.command in ("train", "reproduce") or (
        options.command == "predict" and getattr(options, "output", None)
    )
    return " Run the same command again to go on from the last checkpoint." if resumable else ""


def _fail(message: str, code: int) -> int:
    print(f"figlang: {message}", file=sys.stderr)
    return code
