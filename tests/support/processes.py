"""The command in a process of its own."""

import subprocess
import sys


def start_figlang(*arguments, before="", **options):
    """`before` is Python that runs first, to set up devices or a fault."""
    program = f"{before}\nimport sys\nfrom keras_figlang.cli.main import main\nsys.exit(main())"
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run_figlang(*arguments, **options):
    return finish(start_figlang(*arguments, **options))
