"""What must hold for every architecture."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import tensorflow as tf

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.inference.litert import convert_members
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.runtime.devices import Devices, computing_in
from keras_figlang.neural.specs.architecture import ARCHITECTURES
from keras_figlang.neural.specs.records import Int8Form
from keras_figlang.neural.text.batches import model_inputs
from keras_figlang.neural.text.preprocessing import Preprocessor
from keras_figlang.neural.training import fitting
from keras_figlang.neural.training.input_pipeline import InputPipeline
from keras_figlang.neural.training.objectives import Objective
from keras_figlang.neural.training.steps import Steps
from keras_figlang.recipes.choosing import choose_recipe
from keras_figlang.recipes.loading import in_int8
from keras_figlang.runs.arrays import write_arrays
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from keras_figlang.workflows.exporting import export
from tests.support.saved_models import serve

DEMO = TASKS["demo"]
AWKWARD = [
    Example(0, "Oh great 🙃👩‍👩‍👧", ("It is raining", "Again? 😩")),
    Example(1, "¡Qué día más bonito, señor!", ("Café\n\ncerrado",)),
    Example(2, "No context here"),
    Example(3, "so very long " * 3000, ("long too " * 3000,)),
    Example(4, "short", tuple(f"turn {n}" for n in range(200))),
    Example(5, "@USER <URL>", ("",)),
]
# Every architecture, with the families, recipes and depths of trunk spread over them.
CASES = [
    ("single", "xlm-roberta", "default", 1),
    ("lstm", "roberta", "default", 0),
    ("lstm", "modernbert", "default", 2),
    ("siamese", "distilbert", "default", 1),
    ("siamese-or", "robertuito", "paper", 1),
    ("dual", "bert", "default", 1),
    ("dual", "bertweet", "paper", "all"),
]


@dataclass
class Trained:
    recipe: object
    network: Network
    preprocessor: Preprocessor
    stage: Stage

    def logits(self, examples, **options):
        inputs = model_inputs(self.preprocessor.rows(examples), **options)
        model = self.network.top if "states" in options else self.network.whole
        return model(inputs, training=False).numpy()


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def trained(request, encoders, tmp_path_factory):
    """The very network that training leaves in memory, and the stage that it wrote."""
    arch, family, recipe_name, layers = request.param
    flags = {"arch": arch, "encoder": str(encoders[family]), "train_layers": layers}
    if recipe_name == "paper":
        # At five times this rate, its hidden layer saturates and every row gets one answer.
        flags["head_rate_factor"] = 1.0
    recipe = choose_recipe(
        recipe_name, DEMO, flags | {"epochs": 1, "learning_rate": 0.01, "max_length": 48}
    )
    stage = Stage(tmp_path_factory.mktemp("stage"), tmp_path_factory.mktemp("logs"))
    examples, networks = DEMO.read("test"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            fitting,
            "Network",
            lambda settings, **_: networks.append(Network(settings)) or networks[0],
        )
        recipe.fit(
            TrainingData(DEMO.target, examples[:70], examples[70:], 0),
            stage,
            Execution(precision="float32"),
        )
    preprocessor = Preprocessor(
        Pretrained(recipe.encoder).vocabulary, recipe.text, networks[0].settings.views
    )
    return Trained(recipe, networks[0], preprocessor, stage)


def test_every_architecture_has_a_case():
    assert {case[0] for case in CASES} == set(ARCHITECTURES)


def test_padding_and_batch_neighbours_change_nothing(trained):
    together = trained.logits(AWKWARD)
    np.testing.assert_allclose(trained.logits(AWKWARD, length=60), together, atol=1e-5)
    for row in (0, 2):
        np.testing.assert_allclose(trained.logits([AWKWARD[row]])[0], together[row], atol=1e-5)


def test_skipping_the_positions_that_nothing_reads_changes_nothing(trained):
    everywhere = Network(trained.network.settings, static_shapes=True)
    everywhere.whole.set_weights(trained.network.whole.get_weights())
    found = replace(trained, network=everywhere).logits(AWKWARD)
    np.testing.assert_allclose(found, trained.logits(AWKWARD), atol=1e-5)


def test_every_trainable_weight_gets_a_gradient(trained):
    model = trained.network.whole
    with tf.GradientTape() as tape:
        logits = model(model_inputs(trained.preprocessor.rows(AWKWARD[:3])), training=True)
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1, 1], logits)
    gradients = tape.gradient(loss, model.trainable_weights)
    for weight, gradient in zip(model.trainable_weights, gradients, strict=True):
        assert np.abs(tf.convert_to_tensor(gradient)).max() > 1e-7, weight.path


def test_bfloat16_gives_the_gradients_of_float32(trained):
    with computing_in("mixed_bfloat16"):
        narrow = Network(trained.network.settings).whole
    narrow.set_weights(trained.network.whole.get_weights())
    # Many like rows, whose sum would stall if it were kept in bfloat16.
    inputs = model_inputs(trained.preprocessor.rows([Example(0, "a b c", ("d",))]) * 1000)

    def gradient_sizes(model):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(inputs)[:, 1])
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))
        return [np.linalg.norm(gradient) for gradient in gradients]

    np.testing.assert_allclose(
        gradient_sizes(narrow), gradient_sizes(trained.network.whole), rtol=0.15
    )


def test_training_changes_the_chosen_layers_and_no_others(trained):
    fresh = Network(trained.network.settings)
    fresh.load_pretrained(Pretrained(trained.recipe.encoder))
    pairs = zip(trained.network.pretrained_weights, fresh.pretrained_weights, strict=True)
    changed = {
        (after.path.split("/")[0], not np.array_equal(after.numpy(), before.numpy()))
        for after, before in pairs
    }
    settings = trained.network.settings
    top = [f"_layer_{depth}" for depth in range(settings.frozen_layers, settings.encoder.layers)]
    top.append("_final_norm")
    assert len(trained.network.whole.trainable_weights) == len(
        trained.network.top.trainable_weights
    )
    for layer, did_change in changed:
        assert did_change == (settings.train_layers == "all" or layer.endswith(tuple(top))), layer


def test_context_changes_the_output(trained):
    example = Example(0, "I love it", ("My car broke down",))
    logits = trained.logits(
        [example, replace(example, context=("Free cake",)), replace(example, context=())]
    )
    assert np.abs(logits[1:] - logits[0]).max(axis=1).min() > 1e-4


def test_dual_has_two_encoders_and_the_others_share_one(trained):
    settings = trained.network.settings
    last = f"layer_{settings.encoder.layers - 1}/query/kernel"
    copies = [
        weight.numpy() for weight in trained.network.whole.weights if weight.path.endswith(last)
    ]
    assert len(copies) == (2 if settings.arch == "dual" else 1)
    assert settings.arch != "dual" or not np.array_equal(*copies)


def test_cached_and_uncached_trunks_agree(trained):
    network = trained.network
    if network.trunk is None:
        assert network.top is network.whole
        return
    states = TrunkStates(network.trunk, network.settings)
    states.fill(text for row in trained.preprocessor.rows(AWKWARD) for text in row.values())
    states._run = None  # From here on, only the cache can answer.
    np.testing.assert_allclose(
        trained.logits(AWKWARD, states=states), trained.logits(AWKWARD), atol=2e-3
    )


def test_trained_reloaded_and_exported_models_agree(trained, tmp_path):
    expected = tf.nn.softmax(trained.logits(AWKWARD)).numpy()
    reloaded = trained.recipe.load(DEMO.target, trained.stage)
    np.testing.assert_allclose(reloaded.predict(AWKWARD), expected, atol=1e-5)

    export(Heads({"": reloaded}), tmp_path / "export")
    batches = AWKWARD, AWKWARD[2:3], [], AWKWARD * 7
    served, without_turns, no_rows, many = serve(tmp_path / "export", *batches)
    np.testing.assert_allclose(many["probabilities"], served["probabilities"] * 7, atol=1e-5)
    np.testing.assert_allclose(served["probabilities"], [*expected[:-1], [0, 0]], atol=1e-5)
    assert served["error"] == [""] * 5 + ["nothing left to read after cleaning"]
    np.testing.assert_allclose(without_turns["probabilities"], expected[2:3], atol=1e-5)
    assert served["label"] == [*(DEMO.target.names[n] for n in expected[:-1].argmax(axis=1)), ""]
    assert no_rows == {"probabilities": [], "label": [], "error": []}

    stored = tf.train.list_variables(str(tmp_path / "export/variables/variables"))
    assert sum(np.prod(shape) for _, shape in stored) < 1.05 * trained.network.whole.count_params()


def test_the_training_step_compiles_with_xla_in_bfloat16_at_fixed_shapes(trained):
    devices = Devices("as a TPU", tf.distribute.get_strategy(), "mixed_bfloat16", compiled=True)
    with devices.building():
        network = Network(trained.network.settings, static_shapes=True)
    network.load_pretrained(Pretrained(trained.recipe.encoder))
    objective, factors = Objective(DEMO.target, 2), [1.0] * len(network.whole.trainable_weights)
    steps = Steps(network.whole, objective.loss, factors, devices, accumulate=2)
    rows, batches = trained.preprocessor.rows(AWKWARD), [np.arange(4), np.arange(4, 6)]
    dataset = InputPipeline(size=4, length=48).dataset(
        rows, objective.soft_targets(DEMO.read("test")[:6]), batches
    )
    for spec in tf.nest.flatten(dataset.element_spec):
        assert spec.shape.is_fully_defined() and spec.dtype != tf.string
    fed = steps.distribute(dataset)
    for step in range(2):
        result = steps.train(fed, rate=1e-3, step=step)
        assert 0.3 < result.loss < 1.5 and result.gradient_norm > 0
    assert network.whole.compute_dtype == "bfloat16"


def test_int8_follows_float32_whatever_a_rows_neighbours(trained, tmp_path):
    predictor, rows = trained.recipe.load(DEMO.target, trained.stage), DEMO.read("test")[:30]
    content, _ = convert_members(predictor.members, [DEMO.target], rows[:20])
    write_arrays(tmp_path / "models.npz", [("model", np.frombuffer(content, np.uint8))])
    converted, rows = in_int8(predictor, Int8Form(tmp_path / "models.npz")), [*AWKWARD, *rows[20:]]
    exact, found = predictor.predict(rows), converted.predict(rows)
    assert 1e-6 < np.abs(found - exact).mean() < exact[:, 1].std() / 5
    np.testing.assert_array_equal(converted.predict(rows[::-3] * 3), np.tile(found[::-3], (3, 1)))
    np.testing.assert_array_equal(converted.predict(rows[:1]), found[:1])
