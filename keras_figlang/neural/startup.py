"""Importing TensorFlow without its start-up messages."""

import importlib
import os
import sys
import tempfile


def import_tensorflow_quietly() -> None:
    """Its C++ code writes to standard error before it reads the log level, so hold that back."""
    if "tensorflow" in sys.modules or os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        return
    sys.stderr.flush()
    standard_error = os.dup(2)
    with tempfile.TemporaryFile() as noise:
        os.dup2(noise.fileno(), 2)
        try:
            importlib.import_module("tensorflow").get_logger().setLevel("ERROR")
            importlib.import_module("absl.logging").set_verbosity("error")
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
