"""Training a run, from a request to a finished folder."""

import logging
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keras_figlang.data.examples import Example, fingerprint
from keras_figlang.data.files.sources import DataFile, Source
from keras_figlang.data.reading.columns import ColumnChoice, Columns
from keras_figlang.data.reading.conversations import open_posts, sound
from keras_figlang.data.reading.label_options import LabelOptions
from keras_figlang.data.tasks.built_in import find_task
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.model_files import local_weights_digest
from keras_figlang.neural.runtime.cluster import connected
from keras_figlang.recipes.loading import choose_recipe
from keras_figlang.reports.plan_text import format_plan
from keras_figlang.runs.claims import Claim
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Fields
from keras_figlang.runs.run import Record, Run, RunSettings
from keras_figlang.runs.stage import Stage
from keras_figlang.version import __version__
from keras_figlang.workflows.finishing import finish
from keras_figlang.workflows.run_data import built_in_task, own_task
from keras_figlang.workflows.sampling import Sample

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `figlang train`. With a teacher, the rows are by default the teacher's."""

    task: str | None = None
    data: Source | None = None
    columns: Columns = field(default_factory=Columns)
    labels: LabelOptions = field(default_factory=LabelOptions)
    unlabelled: Source | None = None
    recipe: str | Fields = "default"
    overrides: dict[str, Any] = field(default_factory=dict)
    teacher: Path | None = None
    out: Path | None = None
    limit: int | None = None
    seed: int | None = None
    data_dir: Path | None = None
    calibrate: bool = True
    execution: Execution = field(default_factory=Execution)


class Training:
    """Making one checks the request and reads the data, but writes nothing."""

    def __init__(self, request: Request) -> None:
        teacher = Run.open(request.teacher.resolve()) if request.teacher else None
        self._task = task = _task(request, teacher)
        self._recipe = choose_recipe(request.recipe, task, request.overrides, teacher)
        self._recipe.check(replace(task, has_unlabelled=True) if request.unlabelled else task)
        self._execution = connected(request.execution)
        examples = task.read("train", request.data_dir)
        columns = task.columns if isinstance(task, OwnTask) else None
        more = _unlabelled(request.unlabelled, columns) if request.unlabelled else []
        limit, seed = _sampling(request, teacher, fingerprint(examples))
        encoders = (getattr(part, "encoder", None) for part in self._recipe.walk())
        settings = RunSettings(
            task=task.name,
            target=task.target,
            data=fingerprint(examples),
            limit=limit,
            seed=seed,
            recipe=self._recipe.model_dump(mode="json"),
            columns=columns,
            unlabelled=fingerprint(more) if more else None,
            calibrate=request.calibrate,
            encoder_weights=local_weights_digest(filter(None, encoders)),
        )
        self._sample = Sample(examples, more, settings)
        record = Record(
            package_version=__version__,
            settings=settings,
            validation_rows=self._sample.choose_validation_rows(),
            data_file=_data_file(task),
        )
        self._claim = Claim(record, self._recipe, request.out)
        self._data = self._sample.split(record.validation_rows)

    def dry_run(self) -> str:
        if self._execution.multi_worker:
            # The local devices, since joining the cluster would wait for the other workers.
            return self._plan(replace(self._execution, strategy="mirrored"))
        return self._plan(self._execution)

    def run(self) -> Run | None:
        """Train or resume. A cluster's other workers keep nothing, and get None."""
        recipe, execution = self._recipe, self._execution
        if not execution.is_chief:
            with tempfile.TemporaryDirectory() as unused:
                recipe.fit(self._data, Stage(Path(unused), Path(unused)), execution)
            return None
        if not Run(self._claim.folder(), self._claim.record).model.finished:
            log.info("%s\n", self._plan(execution))
        with self._claim.hold() as run:
            if run.model.finished:
                log.info("%s is already trained with these settings.", run.folder)
            # A resumed run keeps the split that it began with.
            data = self._sample.split(run.record.validation_rows)
            recipe.fit(data, run.model, execution)
            finish(run, self._task, recipe, data, execution)
        return run

    def _plan(self, execution: Execution) -> str:
        stages = self._recipe.plan(self._data, execution)
        return format_plan(self._task, self._data, stages, self._claim.folder())


def _task(request: Request, teacher: Run | None) -> Task:
    if request.task and request.data:
        raise InputError("Give either --task or --data.")
    if not request.data and (request.labels or request.columns != Columns()):
        raise InputError("--kind, --positive, --metric and the column flags go with --data.")
    if teacher and request.labels:
        raise InputError("A student keeps its teacher's labels and metric. Leave those flags out.")
    if request.task:
        return find_task(request.task)
    if teacher:
        built_in = None if request.data else built_in_task(teacher)
        return built_in or own_task(teacher, request.data, request.columns)
    if not request.data:
        raise InputError("Give your own file with --data, or a built-in task with --task.")
    return OwnTask.of(request.data, ColumnChoice(request.columns), request.labels)


def _unlabelled(source: Source, columns: Columns | None) -> list[Example]:
    with open_posts(source, ColumnChoice(remembered=columns or Columns())) as posts:
        return [post.example for post in sound(posts.rows)]


def _sampling(request: Request, teacher: Run | None, data: str) -> tuple[int | None, int]:
    """The limit and the seed. The teacher's give its split, so the validation rows stay unseen."""
    if teacher is None:
        return request.limit, request.seed or 0
    teachers = (teacher.settings.limit, teacher.settings.seed)
    chosen = (request.limit or teachers[0], teachers[1] if request.seed is None else request.seed)
    if teacher.settings.data != data:
        chosen = (request.limit, request.seed or 0)
    if (data, chosen) != (teacher.settings.data, teachers):
        log.warning(
            "These are not the teacher's own rows, seed and limit. If it was trained on some of "
            "the validation rows, their score will flatter."
        )
    return chosen


def _data_file(task: Task) -> DataFile | None:
    source = task.source if isinstance(task, OwnTask) else None
    if isinstance(source, DataFile) and source.path:
        return replace(source, path=source.path.absolute())
    return None
