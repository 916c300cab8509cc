"""The recipe that distils a finished run into a small, quick model."""

from typing import Any

from keras_figlang.data.targets import Score, has_two_classes
from keras_figlang.data.tasks.task import SarcasmTask, Task
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.runs.interfaces import Fields
from keras_figlang.runs.run import Run


def fast(task: Task, teacher: Run) -> Fields:
    """docs/results.md has the evidence for its settings."""
    shared: Fields = {
        "turns": 2 if task.has_context else 0,
        "class_weighting": 0.0 if has_two_classes(task.target) else 0.5,
    }
    manifests = (stage.manifest() for stage in teacher.model.finished_stages())
    # A TensorFlow Hub encoder does not give up its word vectors.
    sealed = any(
        each["network"]["encoder"].get("sealed") for each in manifests if "network" in each
    )
    encoder = None if sealed else _encoder(teacher.settings.recipe)
    convolution = {"kind": "convolution", "encoder": encoder}
    linear = {"kind": "linear", "inverse_regularisation": 3.0, "max_terms": 60_000}
    members = [convolution | shared, linear | shared]
    distilled = {
        "kind": "distil",
        "teacher": FinishedRun.settings_of(teacher),
        "student": {"kind": "average", "members": members},
        "unlabelled": True,
    }
    plain = isinstance(task, SarcasmTask) or isinstance(task.target, Score)
    return distilled if plain else {"kind": "threshold", "recipe": distilled}


def _encoder(settings: Any) -> str | None:
    """The first that a recipe names. Its word vectors suit the language, and are downloaded."""
    if isinstance(settings, dict):
        return settings.get("encoder") or _encoder(list(settings.values()))
    return next(filter(None, map(_encoder, settings)), None) if isinstance(settings, list) else None
