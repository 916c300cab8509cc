"""Predictions as columns of a Spark DataFrame. It needs the extra `spark`."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from keras_figlang.api.inputs import StrPath
from keras_figlang.api.model import Model
from keras_figlang.data.examples import Example
from keras_figlang.data.files.records import Record, name_key
from keras_figlang.data.reading.columns import NO_COLUMN, SUBMISSION, TEXT_OR_ID_KEYS, Columns
from keras_figlang.data.reading.posts import Post, to_post
from keras_figlang.errors import InputError
from keras_figlang.recipes.loading import load_heads
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.prevalence import Prevalence
from keras_figlang.runs.run import Record as RunRecord
from keras_figlang.workflows.prediction import checked, chunks, predict_posts
from keras_figlang.workflows.ready_models import open_run
from keras_figlang.workflows.result_files import Column, typed_values
from keras_figlang.workflows.result_layout import Layout, free_names
from keras_figlang.workflows.run_data import column_choice

try:
    import pandas
    from pyspark import TaskContext
    from pyspark.sql import DataFrame, functions, types
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}. Run: pip install 'keras_figlang[spark]'") from error

_TYPES = {
    bool: types.BooleanType(),
    int: types.LongType(),
    float: types.DoubleType(),
    str: types.StringType(),
}
_CELLS = Columns(text="text", context="context")


def predict(
    dataframe: DataFrame,
    run: StrPath,
    *,
    text_column: str | None = None,
    context_column: str | None = None,
    prevalence: Prevalence | None = None,
    labels: Mapping[str, Any] | None = None,
    label_column: str | None = None,
    precision: str | None = None,
) -> DataFrame:
    """Add the columns that `figlang predict` writes to a table, but for `id`.

    Args:
        dataframe: Posts, in columns that are found as a file's are.
        run: A folder that every worker has at the same path, or `hf://owner/name`.
        text_column, context_column: In place of the usual names. "none" reads no context.
        prevalence, labels, label_column, precision: As for `keras_figlang.load`.

    Returns:
        The same rows. One that cannot be scored has an `error`, and null for the rest.

    Example:
        predict(spark.read.parquet("posts"), "/shared/posts-fast").write.parquet("scores")
    """
    if isinstance(run, Model):
        opened = run._run.narrowed(label_column, labels)
        prevalence = run._prevalence if prevalence is None else prevalence
    else:
        opened = open_run(run, labels, label_column)
    opened = opened.with_precision(precision)
    layout = Layout(load_heads(opened, prevalence).targets)
    given = Columns(
        text=text_column, context=context_column, label=NO_COLUMN, split=NO_COLUMN, id=NO_COLUMN
    )
    choice, names = column_choice(opened, given), dataframe.columns
    if role := choice.lacks(["text"], names):
        raise choice.no_column(role, names, "The DataFrame")
    found = choice.match(names, "The DataFrame")
    if found.text == SUBMISSION:
        raise InputError(
            "Join the title and the selftext into one column, and name it with text_column."
        )
    may_be_ids = (
        name_key(found.context or "") in TEXT_OR_ID_KEYS
        and found.context != choice.remembered.context
    )
    if (
        (found.parent or may_be_ids)
        and context_column is None
        and choice.remembered.context != NO_COLUMN
    ):
        raise InputError(
            f"Spark cannot follow any parent ids in {found.parent or found.context!r}. Name a "
            "column "
            'of the parents\' texts with context_column, or pass context_column="none".'
        )
    is_on_hub = opened.name.startswith("hf://")
    place = opened.name if is_on_hub else str(opened.folder.absolute())
    source = (place, opened.record.model_dump_json(), opened.digest(), json.dumps(prevalence))

    def score(batches: Iterator[pandas.DataFrame]) -> Iterator[pandas.DataFrame]:
        heads = _worker_heads(*source, opened.in_float32)
        for batch in batches:
            posts = (
                checked(heads, _post(*cells))
                for cells in zip(batch["text"], batch["context"], strict=True)
            )
            results = [
                each for chunk in chunks(posts) for each in predict_posts(heads, chunk, layout)
            ]
            columns = (typed_values(results, column, column.kind) for column in layout.predicted)
            yield pandas.DataFrame(
                {f"c{n}": pandas.Series(each, dtype=object) for n, each in enumerate(columns)}
            )

    schema = types.StructType(
        [types.StructField(f"c{n}", _type(column)) for n, column in enumerate(layout.predicted)]
    )
    # Or Spark may run it once for each column that it gives.
    make_udf: Any = functions.pandas_udf
    scoring = make_udf(score, schema).asNondeterministic()
    cells = functions.struct(
        _as_bytes(dataframe, found.text).alias("text"),
        _as_bytes(dataframe, found.context).alias("context"),
    )
    added = [column.name for column in layout.predicted]
    kept = free_names(tuple(names), tuple(added))
    scored = dataframe.select("*", scoring(cells).alias("figlang_result"))
    return scored.select(*map(_column, names), "figlang_result.*").toDF(*kept, *added)


def _column(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


def _as_bytes(dataframe: DataFrame, name: str | None) -> Any:
    """A Spark string may be invalid UTF-8, on which Arrow would fail the whole task."""
    if name is None:
        return functions.lit(None).cast("binary")
    column = _column(name) if name in dataframe.columns else functions.col(name)
    kind = dataframe.select(column).schema[0].dataType
    item = kind.elementType if isinstance(kind, types.ArrayType) else kind
    if isinstance(item, types.ArrayType | types.MapType | types.StructType):
        raise InputError(f"The column {name!r} holds {kind.simpleString()}, not texts.")
    texts = column.cast("array<string>" if item is not kind else "string")
    return texts.cast("array<binary>" if item is not kind else "binary")


def _type(column: Column) -> types.DataType:
    return types.ArrayType(_TYPES[column.kind]) if column.is_label_set else _TYPES[column.kind]


def _post(text: Any, context: Any) -> Post:
    cells = {"text": _decoded(text), "context": _decoded(context)}
    try:
        return to_post(Record("Row", cells), _CELLS, 0)
    except InputError as error:
        return Post("Row", Example(0, ""), fault=str(error).removeprefix("Row: "))


def _decoded(cell: Any) -> Any:
    if isinstance(cell, bytes | bytearray):
        return cell.decode(errors="replace")
    return list(map(_decoded, cell)) if pandas.api.types.is_list_like(cell) else None


@functools.lru_cache(2)
def _worker_heads(run: str, record: str, digest: str, prevalence: str, in_float32: bool) -> Heads:
    """Spark keeps its Python workers between tasks, so each loads a model once.

    `record` is the driver's, with any head picked and labels mapped.
    """
    # Each task has its own share of the machine's cores.
    if task := TaskContext.get():
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(task.cpus()))
    opened = replace(
        open_run(run), record=RunRecord.model_validate_json(record), in_float32=in_float32
    )
    if opened.digest() != digest:
        raise InputError(f"{run} is another run on this worker than on the driver.")
    return load_heads(opened, json.loads(prevalence))
