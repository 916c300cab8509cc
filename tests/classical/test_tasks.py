"""Each classical model on each kind of target, through the commands."""

import json

import pandas
import pytest

from tests.support.files import write_jsonl

TASKS = ("haha-humor", "haha-rating", "haha-mechanism", "haha-target")


@pytest.fixture
def train(figlang, haha, tmp_path, monkeypatch):
    monkeypatch.setenv("FIGLANG_DATA_DIR", str(haha))

    def train(task, recipe, *flags):
        (tmp_path / "recipe.json").write_text(json.dumps(recipe))
        result = figlang("train", "--task", task, "--recipe", "recipe.json", "--out", "run", *flags)
        assert result.returncode == 0, result.stderr

    return train


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["linear", "xgboost", "lightgbm"])
def test_it_learns_and_its_submission_scores_the_same(figlang, train, kind, task):
    trees = {"rounds": 20, "shrinkage": 0.3} if kind != "linear" else {}
    train(task, {"kind": kind, "class_weighting": 0.5, **trees})
    flags = ["--split", "dev", "--json"]
    report = json.loads(figlang("evaluate", "run", "--answer", "entry.csv", *flags).stdout)
    value = report["metrics"][report["metric"]]
    assert value < 0.3 if task == "haha-rating" else value > 0.9
    assert report["rows"] == {"haha-humor": 120, "haha-rating": 80}.get(task, 60)
    entry = figlang("evaluate", "--task", task, "--predictions", "entry.csv", *flags).stdout
    assert json.loads(entry)["metrics"] == pytest.approx(report["metrics"], abs=1e-5)
    assert "Constant baseline" in figlang("evaluate", "run").stdout


@pytest.mark.parametrize("task", TASKS)
def test_a_gold_file_given_as_data_is_scored_by_the_official_rules(figlang, train, haha, task):
    def report(*flags):
        found = json.loads(figlang("evaluate", *flags, "--json").stdout)
        return found["metrics"] | {"rows": found["rows"]}

    train(task, {"kind": "linear"}, "--limit", 30)
    official = pytest.approx(report("run", "--split", "dev", "--answer", "entry.csv"), abs=1e-5)
    gold = haha / "haha_2021_dev_gold.csv"
    pandas.read_csv(gold).rename(columns=str.upper).to_parquet("gold.parquet")
    for file in (gold, "gold.parquet"):
        assert report("run", "--data", file) == official
        assert report("--task", task, "--predictions", "entry.csv", "--data", file) == official


def test_a_file_of_unlabelled_posts_allows_pseudo_labels(train, tmp_path):
    (tmp_path / "more.txt").write_text("- dog, wife - again\nnews of the day\n")
    recipe = {"kind": "pseudo-label", "recipe": "linear", "threshold": 0.5}
    train("haha-humor", recipe, "--unlabelled", "more.txt")
    record = json.loads((tmp_path / "run/model/stage.json").read_text())
    assert record["by_label"] == {"NOT_HUMOR": 1, "HUMOR": 1}


@pytest.mark.parametrize("task", TASKS)
def test_a_mix_with_trees_survives_few_rows_predicts_and_does_not_export(figlang, train, task):
    members = ["linear", {"kind": "xgboost", "rounds": 2}, {"kind": "lightgbm", "rounds": 2}]
    train(task, {"kind": "average", "members": members}, "--limit", 14, "--folds", 2)
    assert figlang("predict", "run", "--text", "dog").returncode == 0
    refused = figlang("export", "run", "--out", "model")
    assert refused.returncode == 2 and "use figlang predict" in refused.stderr


@pytest.mark.parametrize(
    ("task", "label", "fields"),
    [
        ("haha-humor", 1, {"label", "probabilities"}),
        ("haha-rating", 2.5, {"score"}),
        ("haha-target", ["Women"], {"labels", "probabilities"}),
    ],
)
def test_each_kind_of_target_is_read_and_printed(figlang, train, tmp_path, task, label, fields):
    train(task, {"kind": "linear", "inverse_regularisation": 30})
    rows = [{"text": "- dog, wife\n- the day", "label": label}, {"text": ""}]
    printed = figlang("predict", "run", write_jsonl(tmp_path / "rows.jsonl", rows)).stdout
    scored, empty = map(json.loads, printed.splitlines())
    assert scored.keys() == {"id", *fields} and empty.keys() == {"id", "error", *fields}
    own = write_jsonl(tmp_path / "own.jsonl", rows[:1])
    metrics = json.loads(figlang("evaluate", "run", "--data", own, "--json").stdout)["metrics"]
    assert metrics["rmse"] < 0.3 if task == "haha-rating" else metrics["micro_f1"] == 1
    assert "not reddit" in figlang("evaluate", "run", "--task", "reddit").stderr
