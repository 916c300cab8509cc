import numpy as np
import pytest
import tensorflow as tf

import keras_figlang
from keras_figlang.errors import InputError
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Tokens
from keras_figlang.neural.training.input_pipeline import InputPipeline, keras_dataset


def random_rows(count, views=("response", "context")):
    random = np.random.default_rng(0)

    def text():
        return Tokens(*random.integers(1, 99, (2, random.integers(1, 40)), np.int32))

    return [{view: text() for view in views} for _ in range(count)]


class States:
    width = 3

    def __call__(self, texts):
        return [np.outer(text.ids, [1, 2, 3]).astype(np.float16) for text in texts]


def python_ops(dataset):
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    return sum("PyFunc" in node.op for each in graph.library.function for node in each.node_def)


@pytest.mark.parametrize("options", [{}, {"length": 50}, {"states": States()}])
def test_batches_are_those_that_prediction_pads_and_only_the_cache_needs_python(options):
    rows, labels = random_rows(7), {"gold": np.arange(7.0)}
    batches = [np.array([4, 0, 6, 2]), np.array([5, 1, 3])]
    dataset = InputPipeline(4, **options).dataset(rows, labels, batches)
    whole, short = dataset.as_numpy_iterator()
    for batch, numbers in [(whole, [4, 0, 6, 2]), (short, [5, 1, 3, 5])]:
        np.testing.assert_equal(batch.inputs, model_inputs([rows[n] for n in numbers], **options))
        assert batch.labels["gold"].tolist() == numbers
    assert [*whole.weights, *short.weights] == pytest.approx([1 / 4] * 4 + [1 / 3] * 3 + [0])
    assert python_ops(dataset) == ("states" in options)


def test_a_shuffled_epoch_has_every_row_once_with_little_padding_and_a_known_length():
    rows = random_rows(1001, ["conversation"])
    dataset, again = (keras_dataset(rows, np.arange(1001), 8, True, 3) for _ in range(2))
    first, second = (list(dataset.as_numpy_iterator()) for _ in range(2))
    assert len(dataset) == len(first) == 126 and python_ops(dataset) == 0
    for inputs, numbers in first:
        np.testing.assert_equal(inputs, model_inputs([rows[n] for n in numbers]))
    orders = [np.concatenate([n for _, n in epoch]).tolist() for epoch in (first, second, again)]
    assert orders[0] == orders[2] != orders[1] and sorted(orders[1]) == list(range(1001))
    assert np.mean(np.concatenate([x["conversation_roles"].ravel() for x, _ in first]) == 0) < 0.05


@pytest.fixture(scope="module")
def built(encoders):
    return keras_figlang.build(encoder=str(encoders["roberta"]), train_layers=1)


def test_without_shuffling_predictions_come_in_the_order_of_the_rows(built):
    model, encode = built
    texts = ["a much longer post than the others", "short", "of middle length"]
    found = model.predict(built.dataset(texts, batch_size=2), verbose=0)
    np.testing.assert_allclose(found, model(encode(texts)), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": []}, "no rows"),
        ({"labels": [1]}, r"2 rows, and labels of shape \(1,\)"),
        ({"labels": ["yes", "no"]}, "must be numbers"),
        ({"batch_size": 0}, "1 or more"),
        ({"seed": 1}, "goes with shuffle"),
    ],
)
def test_a_mistake_is_refused(built, arguments, message):
    with pytest.raises(InputError, match=message):
        built.dataset(**{"rows": ["a", "b"]} | arguments)
