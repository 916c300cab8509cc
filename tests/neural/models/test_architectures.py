import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.models.graph import JoinInTime
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.recurrent import LSTM
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune


def test_joined_sequences_are_right_padded_as_cudnn_requires():
    first, first_roles = [[1.0, 2, 0], [1, 2, 3]], [[2, 2, 0], [2, 2, 2]]
    second, second_roles = [[7.0, 8], [7, 0]], [[1, 1], [1, 0]]
    states, roles = JoinInTime()(
        tf.constant(first)[..., None],
        tf.constant(first_roles),
        tf.constant(second)[..., None],
        tf.constant(second_roles),
    )
    assert roles.numpy().tolist() == [[2, 2, 1, 1, 0], [2, 2, 2, 1, 0]]
    assert states.numpy()[..., 0].tolist() == [[1, 2, 7, 8, 0], [1, 2, 3, 7, 0]]


def test_siamese_or_starts_even_and_is_the_or_of_its_branches(encoders):
    config = Pretrained(str(encoders["bert"])).config
    model = Network(FineTune(arch="siamese-or").network(config, TASKS["demo"].target)).whole
    # Unloaded encoders give zeros, so each branch's logit is its bias.
    inputs = {name: np.full((1, 3), 2) for name in model.input}
    assert keras.ops.softmax(model(inputs))[0, 1].numpy() == pytest.approx(0.5)
    top = model.get_layer("top")
    for name, chance in {"response_head": 0.2, "conversation_head": 0.7}.items():
        top.get_layer(name).bias.assign([np.log(chance / (1 - chance))])
    assert keras.ops.softmax(model(inputs))[0, 1].numpy() == pytest.approx(1 - 0.8 * 0.3)


@pytest.mark.parametrize("arch", ["lstm", "dual"])
def test_a_graph_for_export_has_no_op_that_needs_a_gpu(encoders, monkeypatch, arch):
    monkeypatch.setattr(
        sys.modules["keras.src.backend.tensorflow.rnn"], "_is_gpu_available", lambda: True
    )
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    config = Pretrained(str(encoders["bert"])).config.model_copy(update={"layers": 1})
    network = Network(FineTune(arch=arch).network(config, TASKS["demo"].target))
    inputs = {name: tf.TensorSpec([None, None], tf.int32) for name in network.whole.input}

    def uses_cudnn():
        graph = tf.function(network.whole, autograph=False).get_concrete_function(inputs).graph
        return "Cudnn" in str(graph.as_graph_def())

    assert uses_cudnn()
    network.avoid_cudnn()
    assert not uses_cudnn()


def test_our_lstm_computes_what_that_of_keras_does():
    states = np.random.default_rng(0).normal(size=(3, 5, 4)).astype("float32")
    mask = np.arange(5) < np.array([[5], [3], [1]])
    ours, theirs = (
        keras.layers.Bidirectional(kind(6, return_sequences=True, return_state=True))
        for kind in (LSTM, keras.layers.LSTM)
    )
    expected = theirs(states, mask=mask)
    ours.build(states.shape)
    ours.set_weights(theirs.get_weights())
    for found, each in zip(ours(states, mask=mask), expected, strict=True):
        np.testing.assert_allclose(found, each, atol=1e-6)
