import json
import logging
from pathlib import Path

import kagglehub
import numpy as np
import pytest
import requests

from keras_figlang.data.targets import soft_labels
from keras_figlang.data.tasks import corpora
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from tests.support.general_files import FIGLANG_TEXTS, write_general, write_sarc


def read(folder):
    return {row.response: row for row in TASKS["general"].read("train", folder)}


def test_a_row_that_shares_a_text_with_figlang_is_dropped_and_counted(tmp_path, caplog):
    clean = read(write_general(tmp_path / "clean"))
    turns = [turn for texts in FIGLANG_TEXTS.values() for turn in texts]
    as_replies = [(1, f"{turn.upper()}! /s", "Another parent") for turn in turns]
    as_parents = [(0, f"Sibling {number}", turn) for number, turn in enumerate(turns)]
    with caplog.at_level(logging.INFO):
        found = read(write_general(tmp_path / "planted", as_replies + as_parents))
    assert found.keys() == clean.keys()
    assert "Dropping 24 of" in caplog.text


def test_tags_are_removed_and_votes_are_soft_labels(tmp_path):
    rows = read(write_general(tmp_path, [(1, "Splendid plan /s", "A plan </sarcasm>")]))
    assert rows["Splendid plan"].context == ("A plan",)
    assert rows["I love queues #mondays"].label == "SARCASM" and "" not in rows
    assert "Qué calidad" not in rows
    target = TASKS["general"].target
    voted = [rows["What quality"], rows["Glad you came"]]
    np.testing.assert_allclose(soft_labels(target, voted, 0), [[0.25, 0.75], [0.5, 0.5]])


def test_a_file_of_the_real_size_gives_an_even_sample(tmp_path):
    rows, parent = 1_010_826, 'A parent, with "quotes" and\nits second line. ' * 4
    write_sarc(tmp_path, ((number % 2, f"Reply {number}", parent) for number in range(rows)))
    path = tmp_path / "train-balanced-sarcasm.csv"
    assert path.stat().st_size > 255e6
    numbers = [int(row.response.split()[1]) for row in corpora.sarc(tmp_path)]
    path.unlink()
    assert len(set(numbers)) == corpora.SARC_ROWS
    tenths, _ = np.histogram(numbers, 10, (0, rows))
    np.testing.assert_allclose(tenths, corpora.SARC_ROWS / 10, rtol=0.03)


def test_the_sample_is_seeded(tmp_path, monkeypatch):
    monkeypatch.setattr(corpora, "SARC_ROWS", 50)
    first = corpora.sarc(write_general(tmp_path))
    assert len(first) == 50 and first == corpora.sarc(tmp_path)


def test_without_a_data_folder_sarc_comes_from_kaggle(tmp_path, monkeypatch, capsys):
    def download(handle, path):
        assert handle == "danofer/sarcasm"
        print("Downloading")
        return str(write_general(tmp_path) / path)

    monkeypatch.setattr(kagglehub, "dataset_download", download)
    assert len(corpora.sarc(None)) == 360 and not capsys.readouterr().out

    def fail(handle, path):
        raise requests.ConnectionError

    monkeypatch.setattr(kagglehub, "dataset_download", fail)
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(
        InputError, match=r"kaggle.com/datasets/danofer/sarcasm.*save it as"
    ) as error:
        corpora.sarc(None)
    advised = Path(str(error.value).rpartition("save it as ")[2].rstrip("."))
    advised.parent.mkdir(parents=True)
    (tmp_path / advised.name).rename(advised)
    assert len(corpora.sarc(None)) == 360


@pytest.mark.parametrize(
    "name", ["train-balanced-sarcasm.csv", "data_practice_phase.zip", "Train_v1.txt"]
)
def test_another_file_under_a_corpus_name_is_refused(tmp_path, name):
    (write_general(tmp_path) / name).write_text("text,label\nHello,1\n")
    with pytest.raises(InputError, match=name):
        read(tmp_path)


def test_the_model_has_figlangs_labels_and_is_scored_on_validation(figlang, tmp_path):
    data = ["--data-dir", write_general(tmp_path / "data")]
    trained = figlang("train", "--task", "general", "--recipe", "linear", *data)
    assert trained.returncode == 0, trained.stderr
    run = trained.stdout.strip()
    found = json.loads(figlang("evaluate", run, "--json", *data).stdout)
    assert (found["split"], found["labels"]) == ("validation", ["NOT_SARCASM", "SARCASM"])
    assert json.loads(figlang("evaluate", run, "--json", "--task", "demo").stdout)["rows"] == 80
