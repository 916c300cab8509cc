"""The plan as `figlang train` prints it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.data.tasks.task import Task
from keras_figlang.reports.wording import describe_columns, describe_labels, printable
from keras_figlang.runs.interfaces import PlannedStage, TrainingData

_FEW_LABELS = 2000
_START_FROM = (
    "With so few labels, start from a trained model: --from RUN. For sarcasm, figlang train --task "
    "general makes one."
)


def format_plan(task: Task, data: TrainingData, plan: Sequence[PlannedStage], folder: Path) -> str:
    stages = _each_once(plan)
    rows = f"{len(data.train):,} training rows, {len(data.validation):,} validation rows"
    if suggested := sum(row.is_suggested for row in data.train):
        rows = rows.replace(" rows,", f" rows ({suggested:,} suggested),")
    if data.unlabelled:
        rows += f", {len(data.unlabelled):,} unlabelled"
    lines = [("Task", f"{task.name}: {rows}")]
    if isinstance(task, OwnTask):
        lines.append(("Columns", describe_columns(task.columns)))
        for number, name in enumerate(data.by_head):
            own = data.for_head(number)
            labels = describe_labels(own.target, [*own.train, *own.validation])
            lines.append(("Labels", f"{printable(name)}: {labels}" if name else labels))
    if task.caveat:
        lines.append(("Note", task.caveat))
    lines += max((stage.details for stage in stages), key=len).items()
    if len(stages) > 1 or stages[0].path:
        width = max(len("/".join(stage.path)) for stage in stages)
        for number, stage in enumerate(stages, start=1):
            work = f"{stage.work}: {stage.rows:,} rows, {format_duration(stage.seconds)}"
            lines.append((f"Stage {number}", f"{'/'.join(stage.path):<{width}}  {work}".strip()))
    # Only a network that is fine-tuned has a device, and only one from a run a head to keep.
    headings = {heading for stage in stages for heading in stage.details}
    could_start = "Device" in headings and "Head" not in headings
    if isinstance(task, OwnTask) and len(data.train) < _FEW_LABELS and could_start:
        lines.append(("Advice", _START_FROM))
    total = format_duration(sum(stage.seconds for stage in stages))
    lines += [("Folder", str(folder)), ("Estimate", f"about {total} from a cold start")]
    return "\n".join(f"{heading:<9} {text}" for heading, text in lines)


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"


def _each_once(plan: Sequence[PlannedStage]) -> list[PlannedStage]:
    """Shared work stands where it is first needed."""
    stages: dict[str | int, PlannedStage] = {}
    for number, stage in enumerate(plan):
        key = stage.shared_key or number
        first = stages.setdefault(key, stage)
        if rows := first.shared_rows | stage.shared_rows:
            seconds = first.seconds / first.rows * len(rows)
            stages[key] = replace(first, rows=len(rows), seconds=seconds, shared_rows=rows)
    return list(stages.values())
