import gc
import weakref
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.models.trunk_states import TrunkStates
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.specs.settings import CONTEXT
from keras_figlang.neural.text.preprocessing import Preprocessor, Tokens
from keras_figlang.neural.training.checkpoints import EpochResult, Progress
from keras_figlang.neural.training.optimizer import Adam, rate_share
from keras_figlang.neural.training.training_set import LabelledRows
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.stage import Stage
from keras_figlang.runs.state_cache import StateCache

DEMO = TASKS["demo"]


def test_adam_matches_keras():
    ours, theirs = tf.Variable([1.0, -2.0]), keras.Variable([1.0, -2.0])
    adam, reference = Adam([ours], [2.0]), keras.optimizers.Adam(0.1, epsilon=1e-8)
    for step, gradient in enumerate(tf.constant([[0.5, -1.0], [0.1, 3.0], [-2.0, 0.0]])):
        adam.apply([gradient], rate=tf.constant(0.05), step=tf.constant(float(step)))
        reference.apply([gradient], [theirs])
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-5)


def test_weight_decay_matches_keras_and_spares_a_bias_of_two_axes():
    def variables():
        return [keras.Variable([[1.0, -2.0]], name=name) for name in ("kernel", "bias")]

    ours, theirs = variables(), variables()
    adam = Adam([each.value for each in ours], [2.0, 2.0], weight_decay=0.3)
    reference = keras.optimizers.AdamW(0.1, weight_decay=0.3, epsilon=1e-8)
    reference.exclude_from_weight_decay(theirs[1:])
    for step, gradient in enumerate(tf.constant([[[0.5, -1.0]], [[0.1, 3.0]]])):
        adam.apply([gradient] * 2, rate=tf.constant(0.05), step=tf.constant(float(step)))
        reference.apply([gradient] * 2, theirs)
    np.testing.assert_allclose(np.array(ours), np.array(theirs), atol=1e-5)


def test_the_rate_rises_then_falls_and_is_never_zero():
    shares = [rate_share(step, steps=6, warmup=0.34) for step in range(6)]
    assert shares == pytest.approx([1 / 3, 2 / 3, 1, 3 / 4, 1 / 2, 1 / 4])


def test_each_epoch_hides_the_context_of_other_rows(encoders):
    recipe = FineTune(encoder=str(encoders["bert"]), context_dropout=0.25)
    examples = [example for example in DEMO.read("train") if example.context]
    preprocessor = Preprocessor(
        Pretrained(str(encoders["bert"])).vocabulary, recipe.text, ["conversation"]
    )
    training_set = LabelledRows(
        recipe.settings(DEMO.target),
        TrainingData(DEMO.target, examples, examples[:9], 0),
        preprocessor,
    )

    def bare(rows):
        return [CONTEXT not in row["conversation"].roles for row in rows]

    first, second, first_again = (bare(training_set.epoch(number)[0]) for number in (0, 1, 0))
    assert np.mean(first) == pytest.approx(0.25, abs=0.07)
    assert first == first_again != second
    assert not any(bare(training_set.validation_rows))


def test_cached_states_belong_to_their_weights_and_roles(encoders):
    pretrained = Pretrained(str(encoders["bert"]))
    network = Network(FineTune(train_layers=1).network(pretrained.config, DEMO.target))
    network.load_pretrained(pretrained)
    ids = np.array([3, 9, 2], np.int32)
    texts = [Tokens(ids, np.array(roles, np.int32)) for roles in ([2, 2, 2], [1, 1, 2])]

    def through_cache():
        states = TrunkStates(network.trunk, network.settings)
        states.fill(texts)
        return states(texts)

    alone, paired = through_cache()
    assert not np.allclose(alone, paired, atol=0.01)
    network.trunk.weights[-1].assign_add(np.ones(network.trunk.weights[-1].shape))
    assert not np.allclose(through_cache()[0], alone, atol=0.01)


def test_only_missing_states_are_computed_and_a_resumed_pass_cuts_the_same_batches(
    encoders, tmp_path, monkeypatch
):
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))
    settings = FineTune(train_layers=1).network(
        Pretrained(str(encoders["bert"])).config, DEMO.target
    )
    states = TrunkStates(Network(settings).trunk, settings)
    texts = [Tokens(np.int32([3, n % 10, n // 10]), np.int32([2, 2, 2])) for n in range(100)]
    states.fill(texts[5:])
    with (
        mock.patch.object(StateCache, "put", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        states.fill(texts, tmp_path / "scratch")
    states(texts[:2])
    with mock.patch.object(states, "_run", wraps=states._run) as run:
        states.fill(texts, tmp_path / "scratch")
    assert [len(call.args[0]) for call in run.call_args_list] == [5]


def test_a_finished_stage_lets_go_of_the_optimizers_moments(encoders, tmp_path, monkeypatch):
    handles, apply = [], Adam.apply

    def watched(self, *arguments, **options):
        with tf.init_scope():
            handles.extend(weakref.ref(each.handle) for each in self.variables)
        return apply(self, *arguments, **options)

    monkeypatch.setattr(Adam, "apply", watched)
    rows = DEMO.read("test")[:16]
    FineTune(encoder=str(encoders["bert"]), epochs=1, train_layers=1).fit(
        TrainingData(DEMO.target, rows, rows, 0), Stage(tmp_path, tmp_path / "logs"), Execution()
    )
    gc.collect()
    assert handles and all(handle() is None for handle in handles)


def test_chance_is_told_from_learning_however_confident_the_logits(encoders):
    recipe, rows = FineTune(encoder=str(encoders["bert"])), DEMO.read("test")
    preprocessor = Preprocessor.of(Pretrained(recipe.encoder), recipe.text, ["conversation"])
    data = TrainingData(DEMO.target, rows, rows, 0)
    labelled = LabelledRows(recipe.settings(DEMO.target), data, preprocessor)
    gold = DEMO.target.encode(rows)
    assert labelled.heads_at_chance(np.float32([0, 0.3]) + 0.001 * gold) == [""]
    assert not labelled.heads_at_chance(0.2 * gold)
    # A quarter are wrong, and cost more than a constant would.
    assert not labelled.heads_at_chance(20 * np.vstack([1 - gold[:20], gold[20:]]))
    # Noise that suits these rows a little, by luck.
    assert labelled.heads_at_chance(np.vstack([1 - gold[:36], gold[36:]]))


@pytest.mark.parametrize(
    ("rows", "first", "scores", "kept"),
    [
        (500, 1, [0.75, 0.72, 0.7], 1),
        (30, 1, [0.75, 0.72, 0.7], 3),
        (30, 1, [0.75, 0.72, 0.6], 2),
        (30, 0, [0.75, 0.72, 0.7], 0),
        (30, 0, [0.7, 0.75, 0.7], 2),
    ],
)
def test_few_rows_keep_the_last_epoch_unless_it_is_clearly_worse(rows, first, scores, kept):
    history = [
        EpochResult(epoch=epoch, train_loss=None, validation_loss=1, validation_score=score)
        for epoch, score in enumerate(scores, start=first)
    ]
    progress = Progress(origin="", metric="macro_f1", history=history, validation_rows=rows)
    assert progress.best.epoch == kept


def test_a_tie_with_the_starting_model_goes_to_the_lower_loss():
    history = [
        EpochResult(epoch=n, train_loss=None, validation_loss=1 + n, validation_score=0.8)
        for n in range(3)
    ]
    assert (
        Progress(origin="", metric="macro_f1", history=history, validation_rows=10).best.epoch == 0
    )
