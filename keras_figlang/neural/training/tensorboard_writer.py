"""TensorBoard logs."""

import json
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from keras_figlang.neural.runtime.failures import writing_files


class TensorBoardWriter:
    """Writes to `folder`, or with None nowhere."""

    @writing_files()
    def __init__(self, folder: Path | None) -> None:
        self._writer = (
            tf.summary.create_file_writer(str(folder))
            if folder
            else tf.summary.create_noop_writer()
        )

    @writing_files()
    def settings(self, settings: dict[str, Any]) -> None:
        # Indented, because TensorBoard reads text as Markdown.
        listing = "\n".join(f"    {name}: {json.dumps(value)}" for name, value in settings.items())
        with self._writer.as_default():
            hparams.hparams(settings)
            tf.summary.text("settings", listing, step=0)

    @writing_files()
    def scalars(self, step: int, values: dict[str, float]) -> None:
        with self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    @writing_files()
    def close(self) -> None:
        self._writer.close()
