"""The recipe that distils a finished run into a small, quick model."""

from keras_figlang.classical.linear import Linear
from keras_figlang.data.targets import Score, has_two_classes
from keras_figlang.data.tasks.task import SarcasmTask, Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import Run
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.threshold import Threshold


def fast(task: Task, teacher: Run | None) -> Recipe:
    """docs/results.md has the evidence for its settings."""
    if teacher is None:
        raise InputError("--recipe fast distils a finished run. Name it with --teacher RUN.")
    turns, weighting = 2 * task.has_context, 0.0 if has_two_classes(task.target) else 0.5
    student = Average(
        [
            Convolution(encoder=_encoder(teacher), turns=turns, class_weighting=weighting),
            Linear(
                inverse_regularisation=3.0, max_terms=60_000, turns=turns, class_weighting=weighting
            ),
        ]
    )
    finished = FinishedRun(folder=str(teacher.folder), digest=teacher.digest())
    distilled = Distil(teacher=finished, student=student, unlabelled=True)
    plain = isinstance(task, SarcasmTask) or isinstance(task.target, Score)
    return distilled if plain else Threshold(distilled)


def _encoder(teacher: Run) -> str | None:
    """The first that its recipe names. Its word vectors suit the language, and are downloaded."""
    # A TensorFlow Hub encoder does not give up its word vectors.
    if teacher.has_tf_hub_encoder:
        return None
    # A fetched run's names are never looked up, and the run that one started from may be gone.
    manifests = (stage.manifest() for stage in teacher.stages)
    if teacher.record.origin or any("started_from" in each for each in manifests):
        return str(teacher.folder) if networks_of(teacher) else None
    names = (getattr(part, "encoder", None) for part in recipe_of(teacher).walk())
    return next(filter(None, names), None)
