"""What TensorFlow Serving needs of an export. The server itself is not run."""

import pytest
import tensorflow as tf

import keras_figlang
from keras_figlang import Conversation


def test_versions_are_numbered_and_every_signature_answers_as_the_tuned_run(
    figlang, linear_run, tmp_path
):
    tuned = keras_figlang.load(linear_run).tune("tuned", threshold=0.01, prevalence=0.2)
    (tmp_path / "served/9").mkdir(parents=True)
    assert figlang("export", "tuned", "--out", "served", "--versioned").stdout == "served/10\n"
    assert "in use" in figlang("export", "tuned", "--out", "served/10", "--versioned").stderr
    signatures = tf.saved_model.load("served/10").signatures
    texts, threads = (
        ["Thanks, that helped", "Oh great"],
        [["It is raining", "The train is late"], []],
    )

    def check(answer, threads):
        expected = tuned.predict(map(Conversation, texts, threads))
        assert [label.decode() for label in answer["label"].numpy()] == [
            row["label"] for row in expected
        ]
        sarcastic = [row["probabilities"]["SARCASM"] for row in expected]
        assert answer["probabilities"][:, 1].numpy() == pytest.approx(sarcastic, abs=1e-5)
        return sarcastic

    response, joined = tf.constant(texts), tf.constant(["\x1e".join(turns) for turns in threads])
    alone = check(signatures["without_context"](response=response), [[], []])
    assert alone != check(signatures["joined_context"](response=response, context=joined), threads)
    for name in ("without_context", "joined_context"):
        # Batching pads only the dimensions after the first.
        assert all(
            spec.shape.rank == 1 for spec in signatures[name].structured_input_signature[1].values()
        )
        none = dict.fromkeys(signatures[name].structured_input_signature[1], response[:0])
        assert signatures[name](**none)["label"].shape == [0]
