"""The recipes that distil a finished run into a quicker model. docs/results.md has the evidence."""

from keras_figlang.classical.linear import Linear
from keras_figlang.data.targets import Score, has_two_classes
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import HumourTask, SarcasmTask, Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.neural.recipes.convolution import Convolution
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.loading import recipe_of
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.runs.run import Run
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.threshold import Threshold

_MINI_LM = FineTune(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    train_layers="all",
    context_dropout=0.15,
    epochs=4,
    batch_size=32,
    learning_rate=2e-4,
    head_rate_factor=5.0,
)
_MULTILINGUAL_MINI_LM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_GENERAL_ROWS = 80_000


def fast(task: Task, teacher: Run | None) -> Recipe:
    teacher, turns, weighting = _given(teacher, "fast"), 2 * task.has_context, _weighting(task)
    student = Average(
        [
            Convolution(encoder=_encoder(teacher), turns=turns, class_weighting=weighting),
            Linear(
                inverse_regularisation=3.0, max_terms=60_000, turns=turns, class_weighting=weighting
            ),
        ]
    )
    return _distilled(task, _finished(teacher), student)


def small(task: Task, teacher: Run | None) -> Recipe:
    return small_student_of(_finished(_given(teacher, "small")), task)


def small_student_of(teacher: FinishedRun, task: Task) -> Recipe:
    student = _MINI_LM.replace(turns=2 * task.has_context, class_weighting=_weighting(task))
    if isinstance(task, HumourTask) or (isinstance(task, OwnTask) and not task.is_english):
        # Its table of 250,000 words would take longer to train than all its layers.
        student = student.replace(encoder=_MULTILINGUAL_MINI_LM, train_layers=8)
    if task.name in ("reddit", "twitter") and isinstance(task, SarcasmTask):
        # Their context adds nothing, and holds most of the tokens.
        student = student.replace(turns=0, context_dropout=0.0, epochs=2, batch_size=64)
        return _distilled(task, teacher, student, _GENERAL_ROWS)
    return _distilled(task, teacher, student)


def _given(teacher: Run | None, recipe: str) -> Run:
    if teacher is None:
        raise InputError(f"--recipe {recipe} distils a finished run. Name it with --teacher RUN.")
    return teacher


def _weighting(task: Task) -> float:
    return 0.0 if has_two_classes(task.target) else 0.5


def _finished(run: Run) -> FinishedRun:
    return FinishedRun(folder=str(run.folder), digest=run.digest())


def _distilled(task: Task, teacher: FinishedRun, student: Recipe, general_rows: int = 0) -> Recipe:
    distilled = Distil(teacher=teacher, student=student, unlabelled=True, general_rows=general_rows)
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
