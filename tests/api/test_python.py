import json
import re
from pathlib import Path

import keras
import numpy as np
import pandas
import pytest

import keras_figlang
from keras_figlang import Conversation, InputError
from tests.support.files import printed_rows

DOCS = Path(__file__).parents[2] / "docs"


def test_the_documented_examples_run(encoders, tmp_path, monkeypatch):
    """In order, with a tiny encoder in place of the one that they would download."""
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    assert len(examples) >= 4
    names = {}
    keras.utils.set_random_seed(0)
    for example in examples:
        exec(example.replace("FacebookAI/roberta-base", str(encoders["roberta"])), names)
    assert names["scored"].index.equals(names["posts"].index)

    losses = names["history"].history["val_loss"]
    assert min(losses) < losses[0]
    assert names["network"].optimizer.iterations == 2 * len(losses)
    assert list(tmp_path.glob("logs/validation/events.*"))


def test_every_form_of_input_gives_what_the_command_prints(figlang, linear_run):
    text, context = "Oh great, more rain", ["It is raining again"]
    (printed,) = printed_rows(figlang("predict", linear_run, "--text", text, "--context", *context))
    model = keras_figlang.load(linear_run)
    assert model.predict(Conversation(text, context)) == printed
    assert model.predict({"response": text, "context": context}) == printed
    mixed = model.predict([Conversation(text, context), text, None])
    assert mixed[0] == printed and mixed[1] == model.predict(text) | {"id": 2}
    assert mixed[2]["error"] == "empty text" and model.predict([]) == []

    frame = pandas.DataFrame(
        {"words": [text, None], "context": [np.array(context), np.nan], "id": [2**62 + 1, 5]},
        index=["a", "b"],
    )
    table = model.predict(frame, text_column="words")
    assert table.loc["a", "probability_SARCASM"] == printed["probabilities"]["SARCASM"]
    assert table["id"].tolist() == [2**62 + 1, 5] and table.loc["b", "error"] == "empty text"
    assert len(model.predict(frame["words"])) == 2 and model.predict(frame[:0]).empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "demo", "epoks": 2}, "--epoks does not apply"),
        ({"task": "demo", "limit": 0}, "1 or more"),
        ({"data": [("a", 1)]}, "A row must be"),
        ({"data": ["a"], "kind": "regression"}, "kind cannot be"),
    ],
)
def test_a_mistake_raises_an_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        keras_figlang.train(**arguments)


def test_evaluate_takes_what_the_command_takes(figlang, linear_run, tmp_path):
    flags = ["--task", "demo", "--split", "test", "--prevalence", 0.2, "--answer", "a.txt"]
    (printed,) = printed_rows(figlang("evaluate", linear_run, *flags, "--json"))
    options = {"task": "demo", "split": "TEST", "prevalence": 0.2, "answer": "b.txt"}
    assert json.loads(json.dumps(keras_figlang.load(linear_run).evaluate(**options))) == printed
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "b.txt").read_text()


def test_a_post_with_nothing_left_to_read_gets_an_error(linear_run):
    model = keras_figlang.load(linear_run)
    results = model.predict(["@José https://t.co/x", "\u200b", "?!", "🙃"])
    errors = [result.get("error") for result in results]
    assert errors == ["nothing left to read after cleaning"] * 2 + [None] * 2
    assert results[0]["label"] is None
