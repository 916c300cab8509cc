"""A split column beside `--dev`, and its dev rows' score."""

import pytest

import keras_figlang
from keras_figlang import InputError
from tests.support.files import write_jsonl


def rows(splits):
    return [
        {"text": f"word{n % 7} word{n % 11} number{n}", "label": n * n % 5 < 2, "split": split}
        for n, split in enumerate(splits)
    ]


@pytest.mark.parametrize("odd", ["", "test_b"])
def test_a_dev_file_with_an_unclear_split_is_refused(tmp_path, odd):
    every = rows(["train"] * 40 + ["dev"] * 10 + ["test"] * 10 + [odd])
    with pytest.raises(InputError, match="must say train, dev or test"):
        keras_figlang.train(every[:40], dev=every[40:], recipe="linear", out=tmp_path / "run")


def test_the_dev_rows_of_a_split_column_are_scored_as_validation_rows(tmp_path):
    file = write_jsonl(tmp_path / "all.jsonl", rows(["train"] * 60 + ["dev"] * 20))
    model = keras_figlang.train(file, recipe="linear", out=tmp_path / "run")
    assert model.evaluate(split="dev") == model.evaluate(split="validation")
