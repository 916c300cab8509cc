"""Training a run, from a request to a finished folder."""

import hashlib
import logging
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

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
from keras_figlang.neural.pretrained.trained_run import is_run
from keras_figlang.neural.recipes.base import trains_a_network
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.cluster import connected
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.starting import Start
from keras_figlang.reports.plan_text import format_plan
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import Fields, Recipe
from keras_figlang.runs.run import Head, Record, Run, RunSettings
from keras_figlang.runs.run_folder import RunFolder
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.distil import Distil
from keras_figlang.version import __version__
from keras_figlang.workflows.finishing import finish, require_valid_weights
from keras_figlang.workflows.ready_models import folder_of, open_run
from keras_figlang.workflows.run_data import built_in_task, own_task, with_head_column
from keras_figlang.workflows.sampling import Sample, Sides
from keras_figlang.workflows.trained_rows import SeenRows, dev_file_of, seen_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `figlang train`. With a teacher, the rows are by default the teacher's."""

    task: str | None = None
    data: Source | None = None
    more_data: Sequence[Source] = ()
    dev: Source | None = None
    columns: Columns = field(default_factory=Columns)
    labels: LabelOptions = field(default_factory=LabelOptions)
    unlabelled: Source | None = None
    # By default "fast" with a teacher, and otherwise "default".
    recipe: str | Fields | Recipe | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    teacher: Path | None = None
    start_from: Path | None = None
    out: Path | None = None
    limit: int | None = None
    seed: int | None = None
    data_dir: Path | None = None
    calibrate: bool = True
    execution: Execution = field(default_factory=Execution)


class Training:
    """Making one checks the request and reads the data, but writes nothing."""

    def __init__(self, request: Request) -> None:
        teacher, start = (
            _finished_run(name, request.columns.label)
            for name in (request.teacher, request.start_from)
        )
        if teacher and teacher.whole.settings.heads:
            teacher = teacher.head(request.columns.label)
            request = replace(request, columns=request.columns.with_roles(label=None))
        self._task = task = _task(request, teacher)
        named = ("fast" if teacher else "default") if request.recipe is None else request.recipe
        self._recipe = choose_recipe(
            named, task, request.overrides, teacher, Start.of(start) if start else None
        )
        execution = request.execution
        needs_network = execution.strategy in ("mirrored", "tpu") or execution.accumulate > 1
        if needs_network and not trains_a_network(self._recipe):
            raise InputError(
                "This recipe trains no network. Leave out --strategy and --accumulate."
            )
        if request.unlabelled and not self._recipe.reads_unlabelled:
            raise InputError(
                "This recipe never reads --unlabelled. It is for a student (--teacher RUN), "
                "pseudo-labels or adaptation."
            )
        self._recipe.check(replace(task, has_unlabelled=True) if request.unlabelled else task)
        self._execution = connected(request.execution)
        examples = task.read("train", request.data_dir)
        own = task if isinstance(task, OwnTask) else None
        columns, splits = (own.columns, own.splits) if own else (None, None)
        sides, dev = Sides(examples, splits), _dev(request, teacher, own)
        if dev:
            sides.add_dev_file(Sides(dev.examples, dev.splits))
        more = _unlabelled(request.unlabelled, columns) if request.unlabelled else []
        more += _general_replies(self._recipe, request.data_dir)
        limit, seed = _sampling(request, teacher, fingerprint(examples))
        encoders = (getattr(part, "encoder", None) for part in self._recipe.walk())
        settings = RunSettings(
            task=task.name,
            target=task.target,
            data=fingerprint(examples),
            heads={
                name: Head(task=head.name, target=head.target) for name, head in task.heads.items()
            },
            limit=limit,
            seed=seed,
            recipe=self._recipe.model_dump(mode="json"),
            columns=columns,
            unlabelled=fingerprint(more) if more else None,
            calibrate=request.calibrate,
            encoder_weights=local_weights_digest(filter(None, encoders)),
            dev=fingerprint(dev.examples) if dev else None,
            splits=hashlib.sha256(" ".join(splits).encode()).hexdigest()[:16] if splits else None,
        )
        self._earlier_rows = _earlier_rows(self._recipe, examples, request.data_dir)
        fitted = self._earlier_rows.fitted if self._earlier_rows else None
        self._sample = Sample(sides, more, settings, fitted)
        record = Record(
            package_version=__version__,
            settings=settings,
            validation_rows=self._sample.choose_validation_rows(task.validation_share),
            data_file=_place(own.source if own else None),
            more_data_files=tuple(map(_place, own.more_sources if own else ())),
            dev_file=_place(dev.source if dev else None),
            unlabelled_file=_place(request.unlabelled),
        )
        self._run_folder = RunFolder(record, self._recipe, request.out)
        self._data = self._sample.split(record, warn=True)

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
        if not Run(self._run_folder.folder(), self._run_folder.record).model.finished:
            log.info("%s\n", self._plan(execution))
        with self._run_folder.hold() as run:
            if run.model.finished:
                require_valid_weights(run, self._data)
                log.info("%s is already trained with these settings.", run.folder)
            # A resumed run keeps the split that it began with.
            data = self._sample.split(run.record)
            if not run.row_hashes.exists():
                SeenRows.of(data, self._earlier_rows).save(run)
            recipe.fit(data, run.model, execution)
            finish(run, self._task, recipe, data, execution)
        return run

    def _plan(self, execution: Execution) -> str:
        stages = self._recipe.plan(self._data, execution)
        return format_plan(self._task, self._data, stages, self._run_folder.folder())


def _finished_run(name: Path | None, column: str | None) -> Run | None:
    """With the head of that label column picked, if it has one."""
    if name is None:
        return None
    return Run.open(folder_of(open_run(name).head_if_any(column)).resolve())


def _task(request: Request, teacher: Run | None) -> Task:
    if request.task and request.data:
        raise InputError("Give either --task or --data.")
    if not request.data and (request.labels or request.columns.are_given):
        raise InputError("--kind, --positive, --metric and the column flags go with --data.")
    if request.data and request.data_dir:
        raise InputError("--data-dir holds a built-in task's files, so it goes with --task.")
    if teacher and request.labels:
        raise InputError("A student keeps its teacher's labels and metric. Leave those flags out.")
    if request.task:
        return find_task(request.task)
    if teacher:
        built_in = None if request.data else built_in_task(teacher)
        if built_in:
            return built_in
        own = own_task(teacher, request.data, request.columns, request.more_data)
        return own.require_clear_splits() if request.data else own
    if not request.data:
        raise InputError("Give your own file with --data, or a built-in task with --task.")
    own = OwnTask.of(
        request.data, ColumnChoice(request.columns), request.labels, None, request.more_data
    )
    if taken := own.heads.keys() & {"id", "error"}:
        raise InputError(
            f"Rename the label column {min(taken)!r}: results have a key of that name."
        )
    return own


def _dev(request: Request, teacher: Run | None, own: OwnTask | None) -> OwnTask | None:
    source = request.dev
    if source is None and teacher and teacher.settings.dev and not (request.data or request.task):
        source = dev_file_of(teacher, "dev")
    if source is None:
        return None
    if own is None:
        raise InputError("--dev goes with --data. A built-in task has a split of its own.")
    target = {name: head.target for name, head in own.heads.items()} or own.target
    given = with_head_column(teacher, Columns()) if teacher else Columns()
    dev = OwnTask.of(source, ColumnChoice(given, own.columns), None, target)
    return dev.require_clear_splits()


def _earlier_rows(
    recipe: Recipe, examples: list[Example], data_dir: Path | None
) -> SeenRows | None:
    """Those of the runs that the recipe learns from, or starts from."""
    found, parts = [], list(recipe.walk())
    folders = {part.folder for part in parts if isinstance(part, FinishedRun)}
    folders |= {p.encoder for p in parts if isinstance(p, FineTune) and is_run(p.encoder)}
    for run in (Run.open(Path(folder).expanduser()) for folder in sorted(folders)):
        if seen := seen_rows(run, examples, data_dir):
            found.append(seen)
        else:
            log.warning(
                "%s does not record its rows. If it was trained on some of the validation rows, "
                "their score will flatter.",
                run.name,
            )
    return SeenRows(*map(np.vstack, zip(*found, strict=True))) if found else None


def _unlabelled(source: Source, columns: Columns | None) -> list[Example]:
    with open_posts(source, ColumnChoice(remembered=columns or Columns())) as posts:
        return [post.example for post in sound(posts.rows)]


def _general_replies(recipe: Recipe, data_dir: Path | None) -> list[Example]:
    """Without labels, for a teacher to give. They share no text with FigLang's files."""
    count = max(
        (part.general_rows for part in recipe.walk() if isinstance(part, Distil)), default=0
    )
    rows = find_task("general").read("train", data_dir) if count else []
    chosen = random.Random(0).sample(rows, min(count, len(rows)))
    return [Example(row.id, row.response) for row in chosen]


def _sampling(request: Request, teacher: Run | None, data: str) -> tuple[int | None, int]:
    """The limit and the seed. On the teacher's own rows they are by default the teacher's."""
    is_its_file = teacher and teacher.record.head and not (request.data or request.task)
    if teacher is None or not (is_its_file or teacher.settings.data == data):
        return request.limit, request.seed or 0
    seed = teacher.settings.seed if request.seed is None else request.seed
    return request.limit or teacher.settings.limit, seed


def _place(source: Source | None) -> DataFile | None:
    if isinstance(source, DataFile) and source.path:
        return replace(source, path=source.path.absolute())
    return None
