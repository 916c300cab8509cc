import json
import shutil

import pytest

from tests.support.files import write_jsonl
from tests.support.processes import run_figlang

DEMO = "train --task demo"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --task redit", "Unknown task 'redit'. Choose from reddit, twitter, haha-humor"),
        ("train --task reddit --data-dir .", "reddit_training.jsonl is not in"),
        (f"{DEMO} --recipe fancy", "Unknown recipe 'fancy'"),
        (f"{DEMO} --arch triple", "--arch cannot be 'triple'"),
        (f"{DEMO} --encoder no/such-model", "Cannot find the encoder 'no/such-model'"),
        (f"{DEMO} --encoder ./no/such/folder", "Cannot find the encoder"),
        (f"{DEMO} --encoder .", "has no config.json"),
        (f"{DEMO} --arch dual --turns 0", "cannot run with --turns 0"),
        (f"{DEMO} --arch siamese-or --turns 0", "cannot run with --turns 0"),
        (f"{DEMO} --recipe linear --arch dual", "--arch does not apply to a linear recipe"),
        (f"{DEMO} --turns -1", "--turns cannot be '-1'"),
        (f"{DEMO} --epochs 0", "--epochs cannot be '0'"),
        (f"{DEMO} --learning-rate nan", "--learning-rate cannot be 'nan'"),
        (f"{DEMO} --limit 1", "No training row has the label"),
        (f"{DEMO} --limit 2", "too few"),
        (f"{DEMO} --seed -1", "not a whole number"),
        (f"{DEMO} --strategy multi-worker", "needs TF_CONFIG"),
        (f"{DEMO} --encoder TINY --train-layers 4", "has 3 layers"),
        (f"{DEMO} --encoder TINY --max-length 129", "reads at most 128 tokens"),
        ("evaluate nowhere", "not a run folder"),
        ("evaluate --predictions answer.txt", "needs --task"),
        ("evaluate RUN --split dev", "has no dev set"),
        ("evaluate RUN --answer no/answer.txt", "does not exist"),
        ("predict RUN a.csv --text b", "either a file or --text"),
        (f"{DEMO} --epochs 1 --epochs 2", "--epochs is given twice"),
        ("evaluate RUN --data a.csv --data=b.csv", "--data is given twice"),
        ("evaluate RUN --prevalence 0.1 --prevalence 0.2", "given twice"),
        ("evaluate RUN --prevalence sarcasm=0.1 --prevalence SARCASM=0.2", "given twice"),
        ("evaluate RUN --text-column body", "go with --data"),
        (f"{DEMO} --unlabelled a.csv", "never reads --unlabelled"),
        ("train --data a.csv --data-dir .", "goes with --task"),
        ("export RUN --out x.onnx", "the export is a SavedModel"),
        ("predict RUN --text a --prevalence 5", "above 0 and below 1"),
        ("predict RUN --text a --prevalence IRONY=0.1", "unknown label 'IRONY'"),
        ("explain RUN --text=", "is empty"),
        ("train", "--data, or a built-in task"),
        (f"{DEMO} --data a.csv", "either --task or --data"),
        (f"{DEMO} --kind score", "go with --data"),
        (f"{DEMO} --recipe fast", "Name it with --teacher"),
        (f"{DEMO} --recipe linear --teacher RUN", "goes with --recipe fast"),
        ("train --teacher RUN --folds 2", "has seen every fold"),
        ("train --task haha-target --teacher RUN", "predicts other labels"),
        ("predict RUN missing.jsonl", "Cannot read missing.jsonl"),
        ("train --task haha-humor --arch dual", "on a task that has none"),
        ("train --task haha-humor --arch dual --turns 2", "haha-humor has none"),
        ("train --task haha-humor --recipe paper --train-layers 0", "Adaptation trains layers"),
        (f"{DEMO} --recipe linear --limit 12 --folds 50", "too few for 50 folds"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    figlang, encoders, linear_run, tmp_path, monkeypatch, command, message
):
    # So that no mistake in the code could start a download.
    monkeypatch.setenv("FIGLANG_DATA_DIR", str(tmp_path))
    names = {"TINY": encoders["roberta"], "RUN": linear_run}
    result = figlang(*(names.get(word, word) for word in command.split()))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "recipe", "message"),
    [
        ("haha-rating", {"kind": "pseudo-label", "recipe": "paper"}, "predicts a score"),
        ("haha-rating", {"kind": "threshold", "recipe": "linear"}, "predicts a score"),
        ("haha-humor", {"kind": "pseudo-label", "recipe": "linear"}, "need unlabelled text"),
        ("haha-target", {"kind": "adapt", "recipe": {}, "corpus": "positive"}, "no positive class"),
        ("haha-target", {"kind": "k-fold", "recipe": {"arch": "dual"}}, "needs context"),
        ("reddit", {"kind": "distil", "teacher": {}, "student": {"kind": "xgboost"}}, "a student"),
        ("reddit", {"kind": "run", "folder": "a"}, "can only be a teacher"),
        ("reddit", {"kind": "adapt", "recipe": "linear"}, "needs a fine-tune one"),
        ("reddit", {"kind": "adapt", "recipe": {"kind": "adapt", "recipe": {}}}, "wrap another"),
        (
            "reddit",
            {"kind": "adapt", "recipe": {"kind": "average", "members": [{}, {"train_layers": 1}]}},
            "must have the same settings",
        ),
        (
            "reddit",
            {"kind": "adapt", "corpus": "positive", "recipe": {"kind": "k-fold", "recipe": {}}},
            "would give away the folds' labels",
        ),
        ("haha", {"kind": "adapt", "recipe": {"kind": "k-fold", "recipe": {}}}, "can share only"),
        ("haha-target", {"kind": "pseudo-label", "recipe": "paper"}, "k-fold outside"),
        ("haha-target", {"kind": "distil", "teacher": {}, "student": "paper"}, "k-fold outside"),
        ("reddit", {"kind": "k-fold"}, "'recipe' is missing"),
        ("reddit", {"kind": "k-fold", "recipe": "fancy"}, "recipe must be an object"),
        ("reddit", {"kind": "average", "members": ["linear"]}, "two or more"),
        ("reddit", {"kind": "average", "members": [{}, {"epoks": 1}]}, "members 2: 'epoks'"),
    ],
)
def test_an_impossible_recipe_is_refused_before_any_file_is_read(
    figlang, tmp_path, task, recipe, message
):
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    result = figlang("train", "--task", task, "--recipe", "recipe.json", "--data-dir", ".")
    assert result.returncode == 2
    assert message in result.stderr


def test_a_bad_training_line_is_found_before_any_work(figlang, tmp_path):
    rows = [{"response": "a", "label": "SARCASM"}, {"response": "b", "label": "MAYBE"}]
    path = write_jsonl(tmp_path / "sarcasm_detection_shared_task_reddit_training.jsonl", rows)
    result = figlang("train", "--task", "reddit", "--data-dir", tmp_path)
    assert result.returncode == 2
    assert f"{path}, line 2: unknown label 'MAYBE'" in result.stderr
    assert result.stderr.count("\n") == 1


def test_an_unsupported_family_lists_the_supported_ones(figlang, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    assert "BERT, RoBERTa, XLM-R" in figlang(*DEMO.split(), "--encoder", tmp_path).stderr


def test_an_encoder_without_weights_leaves_no_run(figlang, encoders, tmp_path):
    folder = shutil.copytree(encoders["bert"], tmp_path / "encoder")
    (folder / "model.safetensors").unlink()
    result = figlang(*DEMO.split(), "--encoder", folder)
    assert result.returncode == 2
    assert "has no model.safetensors" in result.stderr
    assert not list(tmp_path.glob("saved_models/*/run.json"))


def test_help_errors_and_linear_runs_need_no_tensorflow(tmp_path):
    without = {"before": "import sys; sys.modules['tensorflow'] = None", "cwd": tmp_path}
    assert run_figlang("train", "--help", **without).returncode == 0
    assert run_figlang(*DEMO.split(), "--encoder", ".", **without).returncode == 2
    assert run_figlang(*DEMO.split(), "--recipe", "linear", **without).returncode == 0
