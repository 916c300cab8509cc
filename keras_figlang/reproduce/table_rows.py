"""Every row of both papers' tables, and ours beside them, by name."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.recipes import humour, students
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.recipes.finished_run import FinishedRun
from keras_figlang.recipes.starting import Start
from keras_figlang.runs.interfaces import Recipe
from keras_figlang.strategies.k_fold import KFold


@dataclass(frozen=True)
class TableRow:
    name: str
    task: str
    # Whole, where no named recipe has it.
    recipe: str | Recipe = "default"
    settings: dict[str, str] = field(default_factory=dict)
    # The paper's test score in the task's `paper_metric`: for this model, or for its like.
    paper: float | None = None
    # The general model that it starts from, or with `zero_labels`, that predicts in its place.
    start: "TableRow | None" = None
    zero_labels: bool = False
    teacher: "TableRow | None" = None
    # The row that it adds one of a paper's strategies to.
    builds_on: str | None = None

    def chosen_recipe(self) -> Recipe:
        """The folder that it starts from, or learns from, goes by that row's name."""
        if self.teacher:
            return students.small_student_of(
                FinishedRun(folder=self.teacher.name), TASKS[self.task]
            )
        if self.start is None:
            return choose_recipe(self.recipe, TASKS[self.task], self.settings)
        general = self.start.chosen_recipe()
        if self.zero_labels:
            return general
        assert isinstance(general, FineTune)
        start = Start(self.start.name, general, layers=sys.maxsize)
        return choose_recipe(self.recipe, TASKS[self.task], self.settings, start=start)

    @property
    def earlier_flag(self) -> str:
        return "teacher" if self.teacher else "from"

    @property
    def references(self) -> list[str]:
        """The rows that it may be tested against, the fittest first."""
        if self.builds_on:
            return [self.builds_on]
        if not TASKS[self.task].has_context:
            names = ["default"]
        else:
            names = [*["paper-roberta-large-single"] * (self.recipe == "paper"), "single"]
        return [row for name in names if (row := f"{self.task}-{name}") != self.name]


_ENCODERS = {
    "bert-base": "google-bert/bert-base-uncased",
    "bert-large": "google-bert/bert-large-uncased",
    "roberta-large": "FacebookAI/roberta-large",
    "spanbert-base": "SpanBERT/spanbert-base-cased",
    "spanbert-large": "SpanBERT/spanbert-large-cased",
}
# Reddit's and Twitter's. Those of roberta-large are with the tasks.
_OTHER_SARCASM_SCORES = {
    "bert-base single": (0.6647, 0.7462),
    "bert-large single": (0.6727, 0.7503),
    "spanbert-base single": (0.6675, 0.7489),
    "spanbert-large single": (0.6736, 0.7568),
    "bert-large lstm": (0.68, 0.7644),
}
# The paper gives some of them a validation score only.
_HUMOUR_SCORES: dict[str, dict[str, float | None]] = {
    "haha-humor": {"bert": None, "adapted": 0.85},
    "haha-rating": {"bert": None, "adapted": 0.6673, "xgboost": 0.6615, "lightgbm": 0.6643},
    "haha-mechanism": {"bert": 0.2999, "adapted": 0.3227},
    "haha-target": {"bert": 0.372, "adapted": 0.2942},
}


def _sarcasm(task: str, column: int) -> Iterator[TableRow]:
    others = {model: scores[column] for model, scores in _OTHER_SARCASM_SCORES.items()}
    published = {**TASKS[task].paper_scores, **others}
    for arch in ("response-only", "single", "lstm", "siamese", "siamese-or", "dual"):
        shape = {"turns": "0"} if arch == "response-only" else {"arch": arch}
        paper = published[f"roberta-large {arch.removesuffix('-or')}"]
        yield TableRow(f"{task}-{arch}", task, "default", shape, paper)
    bert = {"encoder": _ENCODERS["bert-base"]}
    yield TableRow(f"{task}-bert-base", task, "default", bert, published["bert-base single"])
    yield TableRow(f"{task}-linear", task, "linear")
    yield TableRow(f"{task}-best", task, "best", paper=max(published.values()))
    for name, recipe in {"general": "default", "general-best": "best"}.items():
        start, best = TableRow(name, "general", recipe), max(published.values())
        yield (started := TableRow(f"{task}-{name}", task, paper=best, start=start))
        yield TableRow(f"{task}-{name}-zero-labels", task, start=start, zero_labels=True)
        if recipe == "default":
            yield TableRow(f"{task}-small", task, "small", teacher=started)
    for model, paper in published.items():
        encoder, arch = model.split()
        shape = {"arch": "lstm", "turns": "0"} if arch == "response-only" else {"arch": arch}
        settings = {"encoder": _ENCODERS[encoder], **shape}
        yield TableRow(f"{task}-paper-{encoder}-{arch}", task, "paper", settings, paper)


def _humour(task: str) -> Iterator[TableRow]:
    (best,) = TASKS[task].paper_scores.values()
    yield TableRow(f"{task}-default", task, paper=best)
    yield TableRow(f"{task}-linear", task, "linear")
    if humour.best(TASKS[task]) != humour.default(TASKS[task]):
        yield TableRow(f"{task}-best", task, "best", paper=best)
    parts = humour.paper_parts(TASKS[task])
    for part, paper in _HUMOUR_SCORES[task].items():
        yield TableRow(f"{task}-paper-{part}", task, KFold(parts[part], folds=5), paper=paper)
    yield TableRow(f"{task}-paper", task, "paper", paper=best)
    if task in ("haha-mechanism", "haha-target"):
        yield from _stand_in_steps(task, best)


def _stand_in_steps(task: str, best: float) -> Iterator[TableRow]:
    """The paper's three rows, on an encoder of ours and without folds."""
    parts, scores = humour.paper_parts(TASKS[task], humour.STAND_IN), _HUMOUR_SCORES[task]
    plain = f"{task}-{humour.STAND_IN.encoder.rpartition('/')[2]}"
    adapted = f"{plain}-adapted"
    yield TableRow(plain, task, parts["bert"], paper=scores["bert"])
    yield TableRow(adapted, task, parts["adapted"], paper=scores["adapted"], builds_on=plain)
    last = adapted if task == "haha-mechanism" else plain
    system = humour.paper_system(TASKS[task], humour.STAND_IN)
    yield TableRow(f"{last}-pseudo-labels", task, system, paper=best, builds_on=last)


TABLE_ROWS = {
    row.name: row
    for rows in (_sarcasm("reddit", 0), _sarcasm("twitter", 1), *map(_humour, _HUMOUR_SCORES))
    for row in rows
}
