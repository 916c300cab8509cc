import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_figlang.layers import BertLayer
from keras_figlang.neural.encoders.base import Dropout
from keras_figlang.neural.encoders.transformer import exact_gelu
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from tests.support.tiny_encoders import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* does not have a `quantize` method")
IDS = np.arange(5, 21, dtype="int32").reshape(2, 8)
ROLES = np.array([[1, 1, 1, 2, 2, 2, 2, 2], [1, 1, 2, 2, 2, 0, 0, 0]], "int32")


def encoder_model(folder):
    pretrained = Pretrained(str(folder))
    family, config = pretrained.family, pretrained.config
    ids, roles = (keras.Input((None,), dtype="int32") for _ in range(2))
    layer = family.layer(config, 1, "layer")
    layer.positions = "response"
    states = layer(family.embeddings(config, "embeddings")(ids, roles), roles)
    model = keras.Model([ids, roles], states)
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.3, weight.shape) for weight in model.weights])
    return model


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_quantised_encoder_runs_in_int8_and_loads_as_it_was_saved(encoders, family, tmp_path):
    model = encoder_model(encoders[family])
    before = model([IDS, ROLES]).numpy()
    model.quantize("int8")
    loaded = reloaded(model, tmp_path)
    assert {each.dtype for each in loaded.weights if each.name == "kernel"} == {"int8"}
    after = loaded([IDS, ROLES]).numpy()
    np.testing.assert_array_equal(after, model([IDS, ROLES]))
    assert 0 < np.abs(after - before).max() < 0.05 * np.abs(before).max()
    assert not after[ROLES != 2].any()


def test_the_way_of_quantising_is_saved(encoders, tmp_path):
    model = encoder_model(encoders["bert"])
    model.quantize(config=keras.quantizers.Int8QuantizationConfig(activation_quantizer=None))
    np.testing.assert_array_equal(reloaded(model, tmp_path)([IDS, ROLES]), model([IDS, ROLES]))


def test_a_clone_keeps_what_is_frozen(encoders):
    model = encoder_model(encoders["bert"])
    model.get_layer("embeddings").trainable = False
    model.get_layer("layer").query.trainable = False
    clone = keras.models.clone_model(model)
    trained = [{each.path for each in one.trainable_weights} for one in (model, clone)]
    assert trained[0] == trained[1]
    assert "layer/key/kernel" in trained[1] and "layer/query/kernel" not in trained[1]


def test_sublayers_take_the_constructors_arguments(encoders):
    config = Pretrained(str(encoders["bert"])).config
    layer = BertLayer(config, dtype="mixed_bfloat16", trainable=False)
    for each in (layer, BertLayer.from_config(layer.get_config())):
        assert (each.expand.compute_dtype, each.expand.trainable) == ("bfloat16", False)


def test_dropout_drops_its_share_anew_each_time_and_keeps_the_mean():
    layer, ones = Dropout(0.1, seed=0), tf.ones([333, 301])
    first, second = (layer(ones, training=True).numpy() for _ in range(2))
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.01, abs=0.002)
    assert layer(ones).numpy().all()


def test_gelu_is_the_same_in_training_and_so_is_its_gradient():
    inputs = tf.linspace(-8.0, 8.0, 101)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        outputs = [exact_gelu(inputs, training) for training in (True, False)]
    np.testing.assert_allclose(*outputs, atol=2e-6)
    np.testing.assert_allclose(*(tape.gradient(each, inputs) for each in outputs), atol=2e-6)


def test_a_layer_takes_a_batch_of_no_rows(encoders):
    config = Pretrained(str(encoders["bert"])).config
    states = tf.zeros([0, 8, config.width])
    assert BertLayer(config)(states, ROLES[:0]).shape == states.shape
