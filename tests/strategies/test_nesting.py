"""What each stage of a nested recipe is shown."""

from dataclasses import replace

import numpy as np
import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes, LabelSet
from keras_figlang.neural.recipes.adapt import Adapt
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.runs.execution import Execution
from keras_figlang.runs.interfaces import TrainingData
from keras_figlang.runs.run import Run
from keras_figlang.runs.stage import Stage
from keras_figlang.strategies.average import Average
from keras_figlang.strategies.distil import Distil
from keras_figlang.strategies.k_fold import KFold
from keras_figlang.strategies.pseudo_label import PseudoLabel
from keras_figlang.strategies.threshold import Threshold
from tests.support.recording import Recording

TARGET = Classes(names=("a", "b"))
# Each text comes twice, and the pool repeats some of them in another spelling.
ROWS = [Example(n, f"text {n // 2}", label="ab"[n // 2 % 2]) for n in range(80)]
POOL = [Example(f"u{n}", f"TEXT {n}!") for n in (*range(20), *range(100, 120))]
DATA = TrainingData(TARGET, ROWS[:60], ROWS[60:], seed=0, unlabelled=POOL)
TAUGHT = Distil(teacher=Recording(), student=Recording())
FUSED = Average(members=[PseudoLabel(recipe=TAUGHT), Recording()], weights="held-out")
EVERYTHING = KFold(recipe=Threshold(recipe=FUSED), folds=3)


@pytest.fixture(autouse=True)
def blank_record(monkeypatch):
    monkeypatch.setattr(Recording, "fitted", {})
    monkeypatch.setattr(Recording, "asked", {})


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path / "model", tmp_path / "logs")


def wordings(*groups):
    return {row.response.lower().rstrip("!") for rows in groups for row in rows}


def test_no_held_out_row_reaches_any_nested_stage(stage):
    EVERYTHING.fit(DATA, stage, Execution())
    with np.load(stage.folder / "out_of_fold.npz") as saved:
        fold_of = saved["folds"]
    assert len(Recording.fitted) == 3 * 5
    for path, data in Recording.fitted.items():
        number = int(path.split("/")[0].removeprefix("fold-"))
        fold = wordings(row for row, n in zip(DATA.train, fold_of, strict=True) if n == number)
        assert len(fold) == 10
        # Vocabularies, teachers and pseudo-labellers are fitted on `train`, and thresholds and
        # fusion weights are chosen on `validation`.
        assert not fold & wordings(data.train, data.validation, data.unlabelled)
        assert data.validation == DATA.validation
        assert not wordings(DATA.validation) & wordings(data.train, data.unlabelled)
        for corpus in ("all", "positive"):
            texts = Adapt(recipe=FineTune(), corpus=corpus).texts(data)
            assert not fold & wordings(texts.train, texts.validation)
            assert not wordings(DATA.validation) & wordings(texts.train)
        # Only the models that are kept ever predict the fold, and that comes last.
        asked = [row.response in fold for row in Recording.asked.get(path, [])]
        assert asked == sorted(asked)
        assert any(asked) <= path.endswith(("final/student", "2-recording"))


def test_the_command_keeps_dev_test_and_validation_rows_from_training(
    figlang, haha, tmp_path, monkeypatch
):
    (tmp_path / "recipe.json").write_text('{"kind": "recording"}')
    flags = ["--recipe", "recipe.json", "--data-dir", haha, "--limit", 50, "--out", "run"]
    assert figlang("train", "--task", "haha-target", *flags).returncode == 0
    data = Recording.fitted[""]
    assert len(data.validation) == len(Run.open(tmp_path / "run").record.validation_rows) > 0
    assert len(data.train) + len(data.validation) == len(data.unlabelled) == 50
    numbers = [int(row.id[5:]) for row in (*data.train, *data.validation, *data.unlabelled)]
    assert len(set(numbers)) == 100 and max(numbers) < 600
    assert all(isinstance(row.label, frozenset) for row in data.train)
    assert all(row.label is None and row.response.startswith("-") for row in data.unlabelled)


def test_unlabelled_copies_of_validation_texts_are_dropped(figlang, tmp_path, monkeypatch):
    (tmp_path / "recipe.json").write_text('{"kind": "recording"}')
    lines = [f"a{n},text {n},1,irony,\nb{n},TEXT {n}!,1,,\n" for n in range(20)]
    header = "id,text,is_humor,humor_mechanism,humor_target\n"
    (tmp_path / "haha_2021_train.csv").write_text(header + "".join(lines))
    figlang("train", "--task", "haha-target", "--recipe", "recipe.json", "--data-dir", ".")
    data = Recording.fitted[""]
    assert len(data.validation) == 2
    assert wordings(data.unlabelled) == wordings(data.train)


def test_out_of_fold_predictions_are_saved_and_the_folds_are_averaged(stage):
    recipe = KFold(recipe=Recording(), folds=3)
    recipe.fit(DATA, stage, Execution())
    each = [Recording().load(TARGET, stage.child(f"fold-{n}")).predict(ROWS) for n in (1, 2, 3)]
    with np.load(stage.folder / "out_of_fold.npz") as saved:
        assert saved["ids"].tolist() == [str(row.id) for row in DATA.train]
        expected = [each[fold - 1][row] for row, fold in enumerate(saved["folds"])]
        np.testing.assert_allclose(saved["outputs"], expected)
    fused = recipe.load(TARGET, stage).predict(ROWS)
    np.testing.assert_allclose(fused, np.mean(each, axis=0), atol=1e-6)


def test_a_threshold_around_folds_is_chosen_on_all_held_out_rows(stage):
    Threshold(recipe=KFold(recipe=Recording(), folds=2)).fit(DATA, stage, Execution())
    assert stage.entry("held_out_rows") == len(ROWS)


def test_a_student_gets_gold_labels_and_its_teachers_outputs(stage):
    TAUGHT.fit(DATA, stage, Execution())
    student = Recording.fitted["student"].train
    assert [replace(row, teacher=None) for row in student] == DATA.train
    expected = Recording().load(TARGET, stage.child("teacher")).predict(DATA.train)
    np.testing.assert_allclose([row.teacher for row in student], expected)


@pytest.mark.parametrize("target", [TARGET, LabelSet(names=("a", "b"))])
def test_only_confident_rows_are_pseudo_labelled_and_they_are_counted(stage, target):
    def labelled(name):
        return name if target is TARGET else frozenset(name)

    train = [replace(row, label=labelled(row.label)) for row in DATA.train]
    data = replace(DATA, target=target, train=train)
    PseudoLabel(recipe=Recording(), threshold=0.9).fit(data, stage, Execution())
    outputs = Recording().load(target, stage.child("labeller")).predict(POOL)
    sure = {row.id: "ab"[p.argmax()] for row, p in zip(POOL, outputs, strict=True) if max(p) > 0.9}
    assert 0 < len(sure) < len(POOL)
    added = Recording.fitted["final"].train[len(train) :]
    assert {row.id: row.label for row in added} == {n: labelled(name) for n, name in sure.items()}
    assert stage.entry("by_label") == {name: list(sure.values()).count(name) for name in "ab"}


def test_without_a_pseudo_label_the_first_model_is_kept(stage):
    recipe = PseudoLabel(recipe=Recording())
    recipe.fit(replace(DATA, unlabelled=()), stage, Execution())
    assert list(Recording.fitted) == ["labeller"]
    assert recipe.load(TARGET, stage).predict(ROWS).shape == (80, 2)


def test_a_sarcasm_task_pseudo_labels_the_turns_that_its_training_rows_answer(stage):
    train, validation = (
        [replace(row, context=(f"opening {row.id}", f"parent {row.id}")) for row in rows]
        for rows in (DATA.train, DATA.validation)
    )
    PseudoLabel(recipe=Recording()).fit(
        TrainingData(TARGET, train, validation, 0), stage, Execution()
    )
    pool = {(row.response, row.context) for row in Recording.asked["labeller"]}
    assert pool == {(f"parent {n}", (f"opening {n}",)) for n in range(60)}


@pytest.mark.parametrize(
    "recipe",
    [
        PseudoLabel(recipe=Recording(), threshold=0.51),
        Distil(teacher=Recording(), student=Recording(), unlabelled=True),
    ],
)
def test_a_validation_post_is_not_learnt_as_the_parent_of_a_training_row(stage, recipe):
    parents = [f"{row.response}!" for row in DATA.validation] + [f"other {n}" for n in range(40)]
    train = [replace(row, context=(text,)) for row, text in zip(DATA.train, parents, strict=True)]
    recipe.fit(TrainingData(TARGET, train, DATA.validation, 0), stage, Execution())
    *_, last = Recording.fitted.values()
    learnt = wordings(last.train, last.unlabelled)
    assert learnt > wordings(train) and not learnt & wordings(DATA.validation)


def test_an_interrupted_ensemble_resumes_at_its_unfinished_stage(stage, tmp_path, monkeypatch):
    unbroken = Stage(tmp_path / "unbroken", tmp_path / "logs")
    EVERYTHING.fit(DATA, unbroken, Execution())
    order = list(Recording.fitted)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recording, "stop_at", order[8])
        EVERYTHING.fit(DATA, stage, Execution())
    Recording.fitted.clear()
    EVERYTHING.fit(DATA, stage, Execution())
    assert list(Recording.fitted) == order[8:]
    found, expected = (EVERYTHING.load(TARGET, each) for each in (stage, unbroken))
    np.testing.assert_array_equal(found.predict(ROWS), expected.predict(ROWS))
    np.testing.assert_array_equal(found.thresholds, expected.thresholds)
