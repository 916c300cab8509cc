"""A trained run, in a program."""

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
)
from keras_figlang.api.requests import evaluation_request
from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.explanation import Explanation, explain
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows import prediction, result_files
from keras_figlang.workflows.evaluation import evaluate
from keras_figlang.workflows.exporting import Format, export_as
from keras_figlang.workflows.ready_models import folder_of, open_run
from keras_figlang.workflows.run_data import column_choice


def load(
    run: StrPath, *, prevalence: Prevalence | None = None, labels: Mapping[str, Any] | None = None
) -> "Model":
    """Open a run.

    Args:
        run: Its folder, or `hf://owner/name`: an uploaded run or a sequence classifier.
        prevalence: The positive class's share of your traffic, or a dict of shares by label.
        labels: Your names for its labels, such as `{"irony": "SARCASM"}`.

    Returns:
        The model, whose weights are read on first use.

    Example:
        >>> load("saved_models/demo-linear", prevalence=0.05)
        <Model saved_models/demo-linear>
    """
    return Model(open_run(run, labels), prevalence)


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
        self._predictor = load_predictor(self._run).at_prevalence(prevalence)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names the folder, which holds the weights."""
        return Model, (self._run, self._prevalence)

    def __fspath__(self) -> str:
        return str(folder_of(self._run))

    def __repr__(self) -> str:
        return f"<Model {self.folder}>"

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def labels(self) -> tuple[str, ...]:
        """The keys of a prediction's `probabilities`. A score has none."""
        return getattr(self._predictor.target, "names", ())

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
            **reading: The command's flags that say how to read them, such as `text_column`.

        Returns:
            A dict for one row, a list for several, and for a DataFrame one with the same index.

        Example:
            >>> list(load("saved_models/demo-linear").predict("Oh great, more rain"))
            ['id', 'label', 'probabilities']
        """
        if isinstance(rows, str | Conversation | Mapping):
            return self.predict([rows], **reading)[0]
        how = Reading.of(reading)
        source, results = how.sources(rows)[0], []
        if source and source != Rows([]):
            with open_posts(source, column_choice(self._run, how.columns)) as posts:
                results = list(prediction.stream(self._predictor, posts))
        if not isinstance(rows, DataFrame):
            return results
        import pandas  # Whoever has a DataFrame has it.

        target = self._predictor.target
        table = [result_files.flat(result, target) for result in results]
        # As objects first: whole numbers beside a gap would otherwise become floats.
        frame = pandas.DataFrame(table, rows.index, result_files.columns(target), dtype=object)
        numeric = frame.columns[-1 - target.outputs : -1]
        return frame.astype(dict.fromkeys(numeric, float))

    def evaluate(self, data: Data | None = None, **flags: Any) -> dict[str, Any]:
        """Score the model, as `figlang evaluate` does.

        Args:
            data: Labelled rows, of which those that it was trained on are left out. By default,
                its task's test set, or its validation rows.
            **flags: `split`, `task`, `data_dir`, `prevalence`, `include_trained`, `answer`,
                `report` (an HTML file; by default none), and those that say how to read the data.

        Returns:
            The object that `figlang evaluate --json` prints.

        Example:
            >>> load("saved_models/demo-linear").evaluate(split="validation")["rows"]
            36
        """
        flags.setdefault("prevalence", self._prevalence)
        request = evaluation_request(data, **flags)
        same = request.prevalence == self._prevalence
        model = self if same else Model(self._run, request.prevalence)
        return evaluate(self._run, model._predictor, request).as_dict()

    def explain(self, text: str, context: Sequence[str] = (), *, label: Any = None) -> Explanation:
        """What each word and each turn adds to a probability, or to the score.

        Args:
            text: The response.
            context: The turns before it, oldest first.
            label: By default the positive class, or the leading label.

        Returns:
            The fields of `figlang explain --json`.

        Example:
            >>> why = load("saved_models/demo-linear").explain("Oh great")
            >>> [word.text for word in why.words]
            ['Oh', 'great']
        """
        (example,) = examples_of([Conversation(text, context)])
        return explain(self._predictor, example, label)

    def export(self, path: StrPath, *, format: Format | None = None) -> None:
        """Write a model from raw strings to predictions, with any prevalence.

        Args:
            path: A new or empty folder, or a new `.keras` file.
            format: "saved-model" or "keras". By default, the one that `path` is named as.

        Returns:
            Nothing.

        Example:
            >>> load("saved_models/demo-linear").export("served")
        """
        export_as(self._predictor, Path(path), format)
