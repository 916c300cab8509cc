"""A Hugging Face BERT, saved again as old repositories and TensorFlow Hub lay theirs out."""

import json

import tensorflow as tf
from safetensors.numpy import load_file

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.encoders.encoder import Encoder
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.specs.settings import CONTEXT


def write_old_repository(folder, name, *, swapped=()):
    """Only a pickle, in half precision, with no pooler and no tokenizer settings.

    The `swapped` pairs of tokens change places, in the vocabulary and in the embeddings.
    """
    import torch

    folder.mkdir()
    files, tokens = ModelFiles(str(name)), list(Pretrained(str(name)).vocabulary.tokens)
    weights = {
        key.removeprefix("bert."): torch.tensor(array).half()
        for key, array in load_file(files.find("model.safetensors")).items()
        if "pooler" not in key and not key.startswith("cls.")
    }
    table = weights["embeddings.word_embeddings.weight"]
    for first, second in (map(tokens.index, pair) for pair in swapped):
        tokens[first], tokens[second] = tokens[second], tokens[first]
        table[[first, second]] = table[[second, first]]
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(files.json("config.json")))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")
    return folder


def write_hub_encoder(folder, name):
    """With TensorFlow Hub's interface for reusable text encoders, and an unread pooler."""
    pretrained = Pretrained(str(name))
    settings = FineTune(train_layers="all").network(pretrained.config, TASKS["demo"].target)
    encoder = Encoder(settings, static_shapes=True).top("bert")
    encoder(tf.ones([1, 2], tf.int32), tf.ones([1, 2], tf.int32))
    encoder.load(pretrained)
    pooler = tf.Variable(tf.eye(pretrained.config.width), name="pooler/kernel")

    def call(inputs, training=False):
        states = inputs["input_word_ids"]
        roles = inputs["input_mask"] * (CONTEXT + inputs["input_type_ids"])
        outputs = []
        for layer in encoder.layers.values():
            outputs.append(states := layer(states, roles, training=training))
        pooled = tf.tanh(states[:, 0] @ pooler)
        return {"sequence_output": states, "encoder_outputs": outputs[1:], "pooled_output": pooled}

    module = tf.train.Checkpoint()
    module.trainable_variables = [pooler, *(weight.value for weight in encoder.weights)]
    others = (each for layer in encoder.layers.values() for each in layer.non_trainable_variables)
    module.variables = [*module.trainable_variables, *(each.value for each in others)]
    module.__call__ = tf.function(call, autograph=False)
    names = ("input_word_ids", "input_mask", "input_type_ids")
    for training in (False, True):
        specs = dict.fromkeys(names, tf.TensorSpec([None, None], tf.int32))
        module.__call__.get_concrete_function(specs, training=training)
    vocabulary = folder.with_name("vocab.txt")
    vocabulary.write_text("\n".join(pretrained.vocabulary.tokens) + "\n", "utf-8")
    module.vocab_file = tf.saved_model.Asset(str(vocabulary))
    module.do_lower_case = tf.Variable(pretrained.vocabulary.lowercase, trainable=False)
    tf.saved_model.save(module, str(folder))
    return folder
