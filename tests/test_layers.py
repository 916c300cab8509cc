"""What Keras users expect of a model, for every registered architecture and family."""

import importlib
import itertools
import pkgutil
import shutil

import keras
import numpy as np
import pytest

import keras_figlang
import keras_figlang.layers
from keras_figlang import Conversation, Convolution, FineTune
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.models.masked_lm import MaskedNetwork
from keras_figlang.neural.models.word_network import build_convolution
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.family import FAMILIES
from keras_figlang.neural.specs.architecture import ARCHITECTURES
from tests.support.keras_files import run_elsewhere

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* does not have a `quantize` method")
TARGET = TASKS["demo"].target
POSTS = [Conversation("Oh great, more rain", ["It is raining", "Again?"]), "Thanks"]
# Each of both at least once, with and without a trunk.
CASES = list(
    itertools.islice(
        zip(*map(itertools.cycle, [ARCHITECTURES, FAMILIES, [1, "all", 2]]), strict=False),
        max(len(ARCHITECTURES), len(FAMILIES)),
    )
)


def trained_paths(model):
    return sorted("/".join(weight.path.split("/")[-2:]) for weight in model.trainable_weights)


def small_networks(encoder):
    """The two that are no architecture."""
    ids = np.array([[5, 6, 7, 8]], "int32")
    inputs = {"conversation_tokens": ids, "conversation_roles": np.int32([[1, 1, 2, 2]])}
    convolution = build_convolution(Convolution(filters=4).settings(TARGET), 9, 4)
    convolution.get_layer("head").kernel.assign(np.ones((16, 2)))
    yield convolution, inputs
    masked = MaskedNetwork(FineTune(encoder=encoder, train_layers=1).settings(TARGET).network)
    masked.load_pretrained(Pretrained(encoder))
    yield masked.model, inputs | {"answers_tokens": ids, "answers_roles": np.int32([[0, 1, 0, 0]])}


def test_networks_clone_quantise_and_load_in_a_new_process(encoders, tmp_path):
    saved = []

    def save(model, inputs, name):
        model.save(path := tmp_path / f"{name}.keras")
        saved.append((path, inputs, model(inputs).numpy()))
        return saved[-1][-1]

    keras.utils.set_random_seed(0)
    for arch, family, layers in CASES:
        name, encoder = f"{arch}-{family}", shutil.copytree(encoders[family], tmp_path / "encoder")
        model, encode = keras_figlang.build(arch, encoder=str(encoder), train_layers=layers)
        inputs = encode(POSTS)
        shutil.rmtree(encoder)
        expected = save(model, inputs, name)

        clone = keras.models.clone_model(model)
        assert not {*map(id, clone.weights)} & {*map(id, model.weights)}, name
        assert trained_paths(clone) == trained_paths(model), name
        clone.set_weights(model.get_weights())
        np.testing.assert_array_equal(clone(inputs), expected, name)

        model.quantize("int8")
        dense = [each for each in model._flatten_layers() if isinstance(each, keras.layers.Dense)]
        assert len(dense) > 12 and {each.kernel.dtype for each in dense} == {"int8"}, name
        error = np.abs(save(model, inputs, f"{name}-int8") - expected).max()
        assert 0 < error < 0.1 * np.abs(expected).max(), name
    for number, (model, inputs) in enumerate(small_networks(str(encoders["roberta"]))):
        save(model, inputs, number)

    loaded = run_elsewhere([each[:2] for each in saved], tmp_path / "empty")
    for (path, _, expected), found in zip(saved, loaded, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=path.name)


def test_every_layer_of_the_package_is_registered():
    for folder in ("encoders", "models", "inference"):
        package = importlib.import_module(f"keras_figlang.neural.{folder}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)

    def below(kind):
        return [each for child in kind.__subclasses__() for each in (child, *below(child))]

    ours = (each for each in below(keras.Layer) if each.__module__.startswith("keras_figlang."))
    unregistered = {each for each in ours if ">" not in keras.saving.get_registered_name(each)}
    # Two base classes, and one that refuses to be saved.
    assert {each.__name__ for each in unregistered} == {
        "EncoderLayer",
        "TransformerLayer",
        "HubLayer",
    }
