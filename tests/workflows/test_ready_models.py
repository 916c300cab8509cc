"""`hf://owner/name` as a run: uploaded runs and sequence classifiers, on a mock Hub."""

import json
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import keras_figlang
from keras_figlang import Average, FineTune, InputError, KFold, Linear, Threshold
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.workflows import finishing
from tests.support.files import printed_rows, write_jsonl
from tests.support.hub import NAME, NEW, OLD, Hub, serving
from tests.support.tiny_encoders import write_classifier

ON_HUB = f"hf://{NAME}"
ROWS = [{"text": row.response, "label": row.label} for row in TASKS["demo"].read("test")]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(finishing, "export", lambda predictor, folder: folder.mkdir())
    with serving(Hub({}, {"main": OLD}), tmp_path, monkeypatch) as hub:
        yield hub


@pytest.fixture
def classifier(hub, tmp_path):
    hub.commits[OLD] = write_classifier(tmp_path / "tiny", "roberta", ["non_irony", "irony"])
    return hub.commits[OLD]


@pytest.fixture
def uploaded(figlang, hub, linear_run):
    assert figlang("upload", linear_run, ON_HUB).stdout == f"{ON_HUB}@{NEW}\n"
    return hub.commits[NEW]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_an_upload_predicts_the_same_and_holds_no_paths_logs_or_hashes(
    figlang, hub, encoders, tmp_path
):
    shutil.copytree(encoders["bert"], "clients/acme")
    neural = FineTune(encoder="clients/acme", train_layers=1, epochs=1, learning_rate=0.01)
    recipe = Threshold(Average([KFold(neural, folds=2), Linear()]))
    model = keras_figlang.train(write_jsonl(tmp_path / "posts.jsonl", ROWS), recipe=recipe)
    shutil.rmtree("clients")
    assert figlang("upload", model.folder, ON_HUB).returncode == 0
    assert hub.created.get("private") or hub.created["visibility"] == "private"
    files = [path for path in hub.commits[NEW].rglob("*") if path.is_file()]
    assert {path.name for path in files} == {
        *("README.md", "config.json", "run.json", "stage.json"),
        *("held_out.npz", "weights.npz", "vocabulary.json", "features.json"),
    }
    for private in (str(tmp_path.parent), "clients/"):
        assert not any(private.encode() in path.read_bytes() for path in files)

    expected = keras_figlang.load(model, prevalence=0.2).predict(ROWS[:5])
    shutil.rmtree(model.folder)
    assert keras_figlang.load(ON_HUB, prevalence=0.2).predict(ROWS[:5]) == expected
    hub.requests.clear()
    assert figlang("explain", f"{ON_HUB}@{NEW}", "--text", "Oh great").returncode == 0
    assert not hub.requests
    tuned = keras_figlang.train(ROWS, start_from=ON_HUB, recipe=FineTune(epochs=1))
    assert tuned.labels == model.labels


def test_a_fetched_run_never_follows_a_stored_path(figlang, hub, tmp_path):
    posts = write_jsonl(tmp_path / "posts.jsonl", ROWS)
    model = keras_figlang.train(posts, recipe="linear")
    figlang("upload", model.folder, ON_HUB, "--public")
    shutil.copy(model.folder / "run.json", hub.commits[NEW])
    assert str(posts) in (hub.commits[NEW] / "run.json").read_text()
    result = figlang("evaluate", ON_HUB)
    assert result.returncode == 2 and f"of {ON_HUB} is not at hand" in result.stderr
    assert figlang("evaluate", ON_HUB, "--data", posts).returncode == 0
    assert (tmp_path / "model.report.html").exists()


def test_a_fetched_run_may_not_stand_for_a_local_one(uploaded, linear_run):
    local = {"kind": "run", "folder": str(linear_run)}
    edit(uploaded / "run.json", lambda record: record["settings"].update(recipe=local))
    with pytest.raises(InputError, match="a finished run can only be a teacher"):
        keras_figlang.load(ON_HUB)


@pytest.mark.parametrize("name", ["../run.json", "model/../../stage.json", "model/saved_model.pb"])
def test_only_a_runs_own_files_are_fetched(uploaded, name):
    edit(uploaded / "config.json", lambda config: config["files"].append(name))
    with pytest.raises(InputError, match="no part of an uploaded run"):
        keras_figlang.load(ON_HUB)


def test_pickled_arrays_are_not_opened(uploaded):
    arrays = dict(np.load(path := uploaded / "model/weights.npz"))
    np.savez(path, **{name: array.astype(object) for name, array in arrays.items()})
    with pytest.raises(InputError, match="damaged"):
        keras_figlang.load(ON_HUB).predict("Oh great")


def test_a_later_upload_replaces_the_earlier_run_whole(figlang, hub, uploaded, haha):
    model = keras_figlang.train(task="haha", recipe="linear", data_dir=haha)
    tuned = model.tune("tuned", threshold=0.9, label_column="is_humor")
    assert figlang("upload", tuned.folder, ON_HUB).returncode == 0
    assert not (uploaded / "model/features.json").exists()
    assert keras_figlang.load(ON_HUB).predict("Hola") == keras_figlang.load("tuned").predict("Hola")
    assert "Report: model.report.html" in figlang("evaluate", ON_HUB, "--data-dir", haha).stderr


def test_a_refused_upload_says_what_to_do(figlang, hub, linear_run):
    hub.refusal = (401, "")
    result = figlang("upload", linear_run, ON_HUB)
    assert result.returncode == 2 and "hf auth login" in result.stderr
    assert "hf://owner/name" in figlang("upload", linear_run, "model").stderr


def test_a_classifier_has_its_own_head_and_labels_and_reads_the_reply_alone(figlang, classifier):
    weights = load_file(classifier / "model.safetensors")
    weights["classifier.out_proj.weight"][:] = 0
    weights["classifier.out_proj.bias"][:] = np.log([1, 3])
    save_file(weights, classifier / "model.safetensors")
    (row,) = printed_rows(figlang("predict", ON_HUB, "--text", "Oh great"))
    assert row["probabilities"] == pytest.approx({"non_irony": 0.25, "irony": 0.75}, abs=1e-4)
    stored = json.loads((keras_figlang.load(ON_HUB).folder / "model/stage.json").read_text())
    assert (stored["network"]["encoder"]["layers"], stored["text"]["turns"]) == (3, 0)


def test_a_classifiers_labels_can_be_mapped_to_the_users(figlang, classifier, tmp_path):
    posts = write_jsonl(tmp_path / "posts.jsonl", ROWS)
    assert "Give a file with --data" in figlang("evaluate", ON_HUB).stderr
    assert "unknown label" in figlang("evaluate", ON_HUB, "--data", posts).stderr
    flags = ["--map-label", "irony=SARCASM", "--map-label", "non_irony=NOT_SARCASM"]
    scores = json.loads(figlang("evaluate", ON_HUB, "--data", posts, "--json", *flags).stdout)
    said = keras_figlang.load(ON_HUB).predict(ROWS)
    right = [
        (a["label"] == "irony") == (b["label"] == "SARCASM")
        for a, b in zip(said, ROWS, strict=True)
    ]
    assert np.trace(scores["confusion"]) == sum(right)
    mapped = keras_figlang.load(ON_HUB, labels={"IRONY": "yes"})
    assert pickle.loads(pickle.dumps(mapped)).labels == ("non_irony", "yes")
    with pytest.raises(InputError, match="a name of its own"):
        keras_figlang.load(ON_HUB, labels={"irony": "non_irony"})


def test_an_empty_index_of_shards_is_no_way_to_a_pickle(classifier):
    (classifier / "model.safetensors").rename(classifier / "pytorch_model.bin")
    (classifier / "model.safetensors.index.json").write_text("{}")
    with pytest.raises(InputError, match=r"index\.json .* is damaged"):
        keras_figlang.load(ON_HUB)


def test_training_from_a_classifier_begins_as_that_classifier(classifier):
    still = FineTune(epochs=1, learning_rate=1e-12)
    model = keras_figlang.train(ROWS, start_from=ON_HUB, recipe=still, calibrate=False)
    theirs, ours = (each.predict(ROWS[0]) for each in (keras_figlang.load(ON_HUB), model))
    assert ours["probabilities"]["SARCASM"] == pytest.approx(
        theirs["probabilities"]["irony"], abs=1e-4
    )


def test_mapped_labels_reach_training(figlang, hub, tmp_path):
    hub.commits[OLD] = write_classifier(tmp_path / "tiny", "distilbert", ["a", "b"])
    posts = write_jsonl(tmp_path / "posts.jsonl", ROWS)
    command = ["train", "--data", posts, "--dry-run"]
    assert "Head      new" in figlang(*command, "--from", ON_HUB).stdout
    plan = figlang(*command, "--from", ON_HUB, "--map-label", "a=SARCASM").stdout
    assert "kept: b as NOT_SARCASM, SARCASM as SARCASM" in plan
    assert "needs --from or --teacher" in figlang(*command, "--map-label", "a=b").stderr
    mapped = keras_figlang.load(ON_HUB, labels={"a": "SARCASM", "b": "NOT_SARCASM"})
    assert keras_figlang.load(mapped).predict("Oh great") == mapped.predict("Oh great")
    (tmp_path / "plain.json").write_text('{"head_units": 0}')
    assert figlang(*command, "--from", ON_HUB, "--recipe", "plain.json").returncode == 0


def test_a_classifier_in_a_pickle_is_refused_unfetched(hub, classifier):
    (classifier / "model.safetensors").rename(classifier / "pytorch_model.bin")
    with pytest.raises(InputError, match="is a pickle"):
        keras_figlang.load(ON_HUB)
    assert not any("pytorch_model" in path for path in hub.requests)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["RobertaForMaskedLM"]}, "give it as --encoder"),
        ({"model_type": "custom", "auto_map": {"AutoModel": "code.Model"}}, "not supported"),
        ({"sealed": True}, "cannot be read"),
        ({"id2label": {0: "a", 1: "b", 2: "c"}}, "does not fit its config.json"),
        ({"id2label": {0: "a", 1: "A"}}, "does not tell its labels apart"),
    ],
)
def test_what_is_no_classifier_of_ours_is_refused(hub, classifier, config, message):
    edit(classifier / "config.json", lambda stored: stored.update(config))
    with pytest.raises(InputError, match=message):
        keras_figlang.load(ON_HUB)
    assert not any(path.endswith((".py", ".pb")) for path in hub.requests)
