"""On real local Spark, with two workers."""

import json
import os
import sys

import pytest

import keras_figlang
from keras_figlang import InputError
from tests.support.files import write_jsonl

pytestmark = pytest.mark.spark
ROWS = [
    {
        "id": n,
        "text": f"Oh great, rain number {n}",
        "context": ["Rain", "More"][: n % 3],
        "Label": "x",
    }
    for n in range(40)
]
# Each worker notes every model that it loads.
COUNTING = """
import os
from pyspark import daemon
from keras_figlang import spark
load = spark.load_heads
def noted(*arguments):
    with open(os.environ["LOADS"], "a") as file:
        print(os.getpid(), file=file)
    return load(*arguments)
spark.load_heads = noted
daemon.manager()
"""


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    return tmp_path_factory.mktemp("spark") / "loads"


@pytest.fixture(scope="module")
def session(loads):
    from pyspark.sql import SparkSession

    (loads.parent / "counting_daemon.py").write_text(COUNTING)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", os.pathsep.join([str(loads.parent), *sys.path]))
        patch.setenv("LOADS", str(loads))
        builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
        with builder.config(
            "spark.python.daemon.module", "counting_daemon"
        ).getOrCreate() as started:
            yield started


@pytest.fixture(scope="module")
def predict():
    from keras_figlang.spark import predict

    return predict


def test_a_network_gives_what_the_command_gives_and_loads_once_a_worker(
    session, predict, loads, encoders, figlang, tmp_path
):
    model = keras_figlang.train(
        task="demo", encoder=str(encoders["bert"]), epochs=1, limit=40, out=tmp_path / "run"
    )
    posts = write_jsonl(tmp_path / "posts.jsonl", ROWS)
    assert (
        figlang(
            "predict", model.folder, posts, "--keep", "Label", "--output", "out.parquet"
        ).returncode
        == 0
    )
    expected = session.read.parquet(str(tmp_path / "out.parquet")).orderBy("id").collect()
    loads.write_text("")
    scored = predict(session.read.json(str(posts)).repartition(8), model)
    assert scored.columns == ["input_Label", "context", "id", "text", *expected[0].__fields__[2:]]
    for ours, theirs in zip(
        sorted(scored.collect(), key=lambda row: row.id), expected, strict=True
    ):
        assert (ours.label, ours.input_Label, ours.error) == (theirs.label, "x", None)
        assert ours.probability_SARCASM == pytest.approx(theirs.probability_SARCASM, abs=1e-5)
    workers = loads.read_text().split()
    assert len(workers) == len(set(workers)) == 2


def test_a_bad_row_gets_an_error_and_spares_the_others(session, predict, linear_run):
    rows = [
        (b"Oh great", json.dumps(["Rain", "More"])),
        (b"Oh \xff great", None),
        (None, "Rain"),
        (b"@user", None),
        (b"a" * 1_000_001, None),
    ]
    frame = session.createDataFrame(rows, "raw binary, `the.turns` string")
    frame = frame.withColumn("body", frame.raw.cast("string"))
    scored = predict(frame, linear_run, context_column="the.turns", prevalence=0.1)
    good, mended, *bad = scored.select("label", "probability_SARCASM", "error").collect()
    expected = keras_figlang.load(linear_run, prevalence=0.1).predict(
        {"text": "Oh great", "context": ["Rain", "More"]}
    )
    assert good.probability_SARCASM == expected["probabilities"]["SARCASM"]
    assert mended.error is None and mended.label
    assert all(row.error and row.label is None and row.probability_SARCASM is None for row in bad)
    assert predict(frame.limit(0), linear_run).collect() == []
    with pytest.raises(InputError, match="no text column"):
        predict(frame.select("raw"), linear_run)
    with pytest.raises(InputError, match="parent ids"):
        predict(frame.withColumnRenamed("raw", "parent_id"), linear_run)


def test_several_heads(session, predict, haha, tmp_path):
    model = keras_figlang.train(task="haha", recipe="linear", data_dir=haha, out=tmp_path / "run")
    (row,) = predict(session.createDataFrame([("Un chiste",)], ["text"]), model).collect()
    expected = model.predict("Un chiste")
    assert row["humor_rating.score"] == expected["humor_rating"]["score"]
    assert row["humor_target.labels"] == expected["humor_target"]["labels"]
