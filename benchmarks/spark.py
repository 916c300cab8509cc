"""The rate of `keras_figlang.spark.predict` on two local workers, from Parquet to Parquet."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import pyarrow
from pyarrow import parquet
from pyspark.sql import SparkSession

from benchmarks.predict import growing_rows
from keras_figlang import spark

WORKERS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--rows", type=int, default=200_000)
    options = parser.parse_args()
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    builder = SparkSession.builder.master(f"local[{WORKERS}]").config("spark.ui.enabled", "false")
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as session:
        rows = [
            {"text": row.response, "context": row.context} for row in growing_rows(options.rows)
        ]
        parquet.write_table(pyarrow.Table.from_pylist(rows), f"{folder}/posts")
        posts = session.read.parquet(f"{folder}/posts")
        for name, count in {"Starting the workers": 64, "Once loaded": options.rows}.items():
            started = time.perf_counter()
            spark.predict(posts.limit(count).repartition(WORKERS), options.run).write.parquet(
                f"{folder}/{count}"
            )
            seconds = time.perf_counter() - started
            assert session.read.parquet(f"{folder}/{count}").where("error is null").count() == count
            print(
                f"{name}: {count:,} rows in {seconds:.0f} s, {count / seconds / WORKERS:.1f} "
                "rows/s a core"
            )


if __name__ == "__main__":
    main()
