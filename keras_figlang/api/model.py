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
from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.conversations import open_posts
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_predictor
from keras_figlang.reports.explanation import Explanation, explain
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Run
from keras_figlang.workflows import prediction, result_files
from keras_figlang.workflows.evaluation import EvaluationRequest, evaluate
from keras_figlang.workflows.exporting import export
from keras_figlang.workflows.run_data import column_choice

_OTHER_FORMATS = {".keras", ".h5", ".hdf5", ".onnx", ".tflite", ".pb", ".pt", ".pth", ".bin"}
_OTHER_FORMATS |= {".safetensors", ".gguf", ".pkl", ".joblib", ".json", ".zip", ".tar", ".gz"}


def load(run: StrPath, *, prevalence: Prevalence | None = None) -> "Model":
    """Open a run folder.

    `prevalence` is the positive class's share of your traffic, or a dict of shares by label.
    """
    return Model(Run.open(Path(run).expanduser()), prevalence)


class Model:
    """What `load` and `train` return. Its weights are read on first use."""

    def __init__(self, run: Run, prevalence: Prevalence | None = None) -> None:
        # So that the weights are still found after a change of directory.
        self._run, self._prevalence = replace(run, folder=run.folder.absolute()), prevalence
        self._folder = run.folder
        self._predictor = load_predictor(self._run).at_prevalence(prevalence)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names the folder, which holds the weights."""
        return Model, (self._run, self._prevalence)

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

        One row gives a dict, several a list, and a DataFrame a DataFrame with the same index.
        A file is given as a `Path`. `reading` is the command's flags, such as `text_column`.
        """
        if isinstance(rows, str | Conversation | Mapping):
            return self.predict([rows], **reading)[0]
        how = Reading.of(reading)
        source, results = how.source(rows), []
        if source != Rows([]):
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

    def evaluate(
        self,
        data: Data | None = None,
        *,
        split: str | None = None,
        task: str | None = None,
        data_dir: StrPath | None = None,
        prevalence: Prevalence | None = None,
        include_trained: bool = False,
        answer: StrPath | None = None,
        report: StrPath | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """The scores, as `figlang evaluate --json` prints them. `report` names an HTML file."""
        how = Reading.of(reading)
        model = self if prevalence is None else Model(self._run, prevalence)
        request = EvaluationRequest(
            task=task,
            split=split and split.casefold(),
            data=None if data is None else how.source(data),
            columns=how.columns,
            data_dir=optional_path(data_dir),
            prevalence=model._prevalence,
            include_trained=include_trained,
            answer=optional_path(answer),
            report=optional_path(report),
        )
        return evaluate(self._run, model._predictor, request).as_dict()

    def explain(self, text: str, context: Sequence[str] = (), *, label: Any = None) -> Explanation:
        """What each word and each turn adds to the probability of `label`, or to the score."""
        (example,) = examples_of([Conversation(text, context)])
        return explain(self._predictor, example, label)

    def export(self, folder: StrPath) -> None:
        """Write the SavedModel, with any prevalence, to a new or empty folder."""
        place = Path(folder).expanduser().resolve()
        if place.suffix.casefold() in _OTHER_FORMATS:
            raise InputError(
                f"{folder} is named as a {place.suffix} file, and the export is a SavedModel, "
                "which is a folder. Give a name without that suffix."
            )
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise InputError(f"{folder} is in use. Give a new or empty folder.")
        export(self._predictor, place)


def optional_path(typed: StrPath | None) -> Path | None:
    return None if typed is None else Path(typed).expanduser()
