"""A trained run, in a program."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from keras_figlang.api.inputs import (
    Conversation,
    Data,
    DataFrame,
    Reading,
    Row,
    StrPath,
    examples_of,
    optional_path,
)
from keras_figlang.api.requests import evaluation_request, rows_request
from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_heads
from keras_figlang.reports.explanation import explain
from keras_figlang.runs.heads import nested
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.serving.server import serve
from keras_figlang.serving.settings import ServerSettings
from keras_figlang.workflows import comparison, prediction
from keras_figlang.workflows.auditing import audit
from keras_figlang.workflows.evaluation import evaluate, picked
from keras_figlang.workflows.exporting import Format, export_as
from keras_figlang.workflows.ready_models import folder_of, open_run
from keras_figlang.workflows.result_layout import NUMBERS, Layout
from keras_figlang.workflows.run_data import column_choice
from keras_figlang.workflows.suggestion import suggest
from keras_figlang.workflows.tuning import TuningRequest, tune


def load(
    run: StrPath,
    *,
    prevalence: Prevalence | None = None,
    labels: Mapping[str, Any] | None = None,
    label_column: str | None = None,
    precision: str | None = None,
) -> "Model":
    """Open a run.

    Args:
        run: Its folder, or `hf://owner/name`: an uploaded run or a sequence classifier.
        prevalence: The positive class's share of your traffic, or a dict of shares by label.
        labels: Your names for its labels, such as `{"irony": "SARCASM"}`.
        label_column: Of several heads, the one to use alone.
        precision: "float32" predicts with the exact graph, where the run would use int8.

    Returns:
        The model, whose weights are read on first use.

    Example:
        >>> load("saved_models/demo-linear", prevalence=0.05)
        <Model saved_models/demo-linear>
    """
    return Model(open_run(run, labels, label_column).with_precision(precision), prevalence)


class Model:
    """A trained run, as `load` and `train` return it. It stands for its folder as a path.

    Args:
        run: The opened folder.
        prevalence: As for `load`.

    Example:
        >>> model = load("saved_models/demo-linear")
        >>> model.folder.name, model.labels
        ('demo-linear', ('NOT_SARCASM', 'SARCASM'))
    """

    def __init__(self, run: Run, prevalence: Prevalence | None = None) -> None:
        # So that the weights are still found after a change of directory.
        self._run, self._prevalence = replace(run, folder=run.folder.absolute()), prevalence
        self._folder = run.folder
        self._heads = load_heads(self._run, prevalence)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names the folder, which holds the weights."""
        return Model, (self._run, self._prevalence)

    def __fspath__(self) -> str:
        return str(folder_of(self._run))

    def _head(self, column: str) -> "Model":
        return Model(self._run.head(column), self._prevalence)

    def __repr__(self) -> str:
        return f"<Model {self.folder}>"

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def labels(self) -> Any:
        """The keys of a prediction's `probabilities`, by head if there are several."""
        return self._heads.labels

    @property
    def precision(self) -> str:
        """What its networks predict in on a CPU: "int8" or "float32"."""
        return self._run.precision

    @property
    def operating_point(self) -> Any:
        """What `tune` found, as `figlang tune --json` prints it, or None. Likewise by head."""
        points = {name: head.settings.operating_point for name, head in self._run.heads.items()}
        return nested(
            {
                name: point and point.model_dump(exclude={"thresholds", "shares"})
                for name, point in points.items()
            }
        )

    @overload
    def predict(self, rows: Row, **reading: Any) -> dict[str, Any]: ...
    @overload
    def predict(self, rows: DataFrame, **reading: Any) -> Any: ...
    @overload
    def predict(self, rows: Path | Iterable[Row], **reading: Any) -> list[dict[str, Any]]: ...
    def predict(self, rows: Row | DataFrame | Path | Iterable[Row], **reading: Any) -> Any:
        """One result for each row, as `figlang predict` prints it.

        Args:
            rows: A text, a dict or a `Conversation`; several of them; a DataFrame; or a `Path`.
            **reading: The command's flags that say how to read them, such as `text_column`, and
                `keep`: a column to carry through, several, or "all".

        Returns:
            A dict for one row, a list for several, and for a DataFrame one with the same index.

        Example:
            >>> list(load("saved_models/demo-linear").predict("Oh great, more rain"))
            ['id', 'label', 'probabilities']
        """
        if isinstance(rows, str | Conversation | Mapping):
            return self.predict([rows], **reading)[0]
        if self._run.settings.heads and (column := reading.pop("label_column", None)):
            return self._head(column).predict(rows, **reading)
        keep = reading.pop("keep", None)
        how = Reading.of(reading)
        source, results, layout = how.sources(rows)[0], [], Layout(self._heads.targets)
        if source and source != Rows([]):
            with open_posts(source, column_choice(self._run, how.keeping(keep))) as posts:
                results, layout = (
                    list(prediction.stream(self._heads, posts)),
                    prediction.layout_of(self._heads, posts),
                )
        if not isinstance(rows, DataFrame):
            return results
        import pandas  # Whoever has a DataFrame has it.

        columns = layout.columns
        table = [[column.value(result) for column in columns] for result in results]
        # As objects first: whole numbers beside a gap would otherwise become floats.
        frame = pandas.DataFrame(
            table, rows.index, [column.name for column in columns], dtype=object
        )
        numeric = (column.name for column in columns if column.samples == NUMBERS)
        return frame.astype(dict.fromkeys(numeric, float))

    def evaluate(self, data: Data | None = None, **flags: Any) -> dict[str, Any]:
        """Score the model, as `figlang evaluate` does.

        Args:
            data: Labelled rows, of which those that it was trained on are left out. By default,
                its task's test set, or its validation rows.
            **flags: `split`, `task`, `data_dir`, `prevalence`, `include_trained`, `by`, `answer`,
                `report` (an HTML file; by default none), and those that say how to read the data.

        Returns:
            The object that `figlang evaluate --json` prints.

        Example:
            >>> load("saved_models/demo-linear").evaluate(split="validation")["rows"]
            36
        """
        flags.setdefault("prevalence", self._prevalence)
        run, request = picked(self._run, evaluation_request(data, **flags))
        same = request.prevalence == self._prevalence and run is self._run
        heads = self._heads if same else load_heads(run, request.prevalence)
        return nested(
            {name: each.as_dict() for name, each in evaluate(run, heads, request).items()}
        )

    def explain(self, text: str, context: Sequence[str] = (), *, label: Any = None) -> Any:
        """What each word and each turn adds to a probability, or to the score.

        Args:
            text: The response.
            context: The turns before it, oldest first.
            label: By default the positive class, or the leading label.

        Returns:
            An object with the fields of `figlang explain --json`, or a dict of them by head.

        Example:
            >>> why = load("saved_models/demo-linear").explain("Oh great")
            >>> [word.text for word in why.words]
            ['Oh', 'great']
        """
        (example,) = examples_of([Conversation(text, context)])
        return nested(explain(self._heads, example, label))

    def export(
        self, path: StrPath, *, format: Format | None = None, versioned: bool = False
    ) -> Path:
        """Write a model that predicts without this package, with any prevalence.

        Args:
            path: A new or empty folder, or a new `.keras` or `.tflite` file.
            format: "saved-model", "keras" or "litert". By default, the one that `path` is named as.
            versioned: Write the next numbered folder inside `path`, as TensorFlow Serving expects.

        Returns:
            Where it is.

        Example:
            >>> load("saved_models/demo-linear").export("served", versioned=True).name
            '1'
        """
        return export_as(self._run, self._heads, Path(path), format, versioned)

    def tune(
        self,
        out: StrPath,
        *,
        target_precision: float | None = None,
        target_recall: float | None = None,
        threshold: float | None = None,
        label: Any = None,
        prevalence: Prevalence | None = None,
        data: Data | None = None,
        data_dir: StrPath | None = None,
        **reading: Any,
    ) -> "Model":
        """Copy the run with another threshold, as `figlang tune` does. It trains nothing.

        Args:
            out: A new folder.
            target_precision, target_recall, threshold: One of them.
            label: The label to tune. By default, the positive class.
            prevalence: Its share of your traffic. By default, the one given to `load`.
            data: Labelled rows to choose on. By default, the validation rows.
            data_dir, **reading: How to read them, and `label_column` to pick a head.

        Returns:
            The new model, whose `operating_point` has the precision and recall to expect.

        Example:
            >>> tuned = load("saved_models/demo-linear").tune("strict", threshold=0.8)
            >>> tuned.operating_point["threshold"]
            0.8
        """
        prevalence = self._prevalence if prevalence is None else prevalence
        request = TuningRequest(
            out=Path(out).expanduser(),
            rows=replace(rows_request(data, data_dir, reading), prevalence=prevalence),
            target_precision=target_precision,
            target_recall=target_recall,
            threshold=threshold,
            label=label,
        )
        return Model(replace(tune(self._run, request), in_float32=self._run.in_float32))

    def suggest(
        self,
        pool: Data,
        count: int = 100,
        *,
        output: StrPath | None = None,
        seed: int = 0,
        **reading: Any,
    ) -> list[dict[str, Any]]:
        """Uncertain and varied rows to label next, as `figlang suggest` picks them.

        Args:
            pool: Unlabelled posts: a file, a DataFrame or rows.
            count: How many to pick.
            output: A new file to write them to.
            seed: For the sample of a large pool, and the clusters.
            **reading: How to read the pool, and `label_column` to pick a head.

        Returns:
            The rows, with None for their label. Once it is filled in, `train` takes them.

        Example:
            >>> load("saved_models/demo-linear").suggest(["Oh great"])
            [{'id': 1, 'text': 'Oh great', 'label': None, 'figlang_suggested': 'yes'}]
        """
        if column := reading.pop("label_column", None):
            return self._head(column).suggest(pool, count, output=output, seed=seed, **reading)
        how, run = Reading.of(reading), self._run.head(None)
        (source,), (predictor,) = how.sources(pool), self._heads.predictors.values()
        assert source is not None
        return suggest(
            run,
            predictor,
            source,
            how.columns,
            count=count,
            seed=seed,
            output=optional_path(output),
        )

    def audit(
        self,
        data: Data | None = None,
        count: int = 50,
        *,
        output: StrPath | None = None,
        data_dir: StrPath | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Labels that are likely to be wrong, as `figlang audit` lists them.

        Args:
            data: Labelled rows. By default, those that the run was trained with.
            count: The most suspects to list.
            output: A new file to write them to, as a table.
            data_dir, **reading: How to read them, and `label_column` to pick a head.

        Returns:
            The object that `figlang audit --json` prints.

        Example:
            >>> len(load("saved_models/demo-linear").audit(count=3)["suspects"])
            3
        """
        return audit(self._run, rows_request(data, data_dir, reading), count, optional_path(output))

    def serve(self, port: int = 8501, *, host: str = "127.0.0.1", **options: Any) -> None:
        """Answer HTTP requests until a signal comes, as `figlang serve` does.

        Args:
            port, host: Where to listen.
            **options: `api_key`, `no_api_key`, `name` and `max_waiting_rows`.

        Returns:
            Nothing.

        Example:
            >>> load("saved_models/demo-linear").serve(8501)  # doctest: +SKIP
        """
        options.setdefault("name", Path(os.path.normpath(self._run.folder)).name)
        serve(self._heads, ServerSettings(host=host, port=port, **options))


def compare(runs: Iterable[StrPath], data: Data | None = None, **flags: Any) -> dict[str, Any]:
    """Score runs on rows that none was trained on, as `figlang evaluate RUN RUN` does.

    Args:
        runs: Models, run folders or `hf://owner/name`. Each is compared with the first.
        data: Labelled rows. By default, those that `evaluate` takes for the first run.
        **flags: As for `Model.evaluate`, but for `answer` and `report`.

    Returns:
        The object that `figlang evaluate RUN RUN --json` prints.

    Example:
        >>> compare(["saved_models/demo-linear"] * 2)["runs"][1]["difference"]
        0.0
    """
    if isinstance(runs, str | os.PathLike):
        raise InputError("Give a list of two or more runs.")
    runs = list(runs)
    if any(
        getattr(run, "_prevalence", None) not in (None, flags.get("prevalence")) for run in runs
    ):
        raise InputError("Give prevalence= to compare itself, which applies it to every run.")
    opened = [run._run if isinstance(run, Model) else open_run(run) for run in runs]
    return comparison.compare(opened, evaluation_request(data, **flags)).as_dict()
