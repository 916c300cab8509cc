import csv
import json
import os
import re
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from keras_figlang import FineTune
from keras_figlang.cli.main import main
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError
from keras_figlang.reproduce import reproduction
from keras_figlang.reproduce.commands import run_command
from keras_figlang.reproduce.comparison import Measured, RowRecord, compare
from keras_figlang.reproduce.reproduction import Reproduction
from keras_figlang.reproduce.table_rows import TABLE_ROWS, TableRow
from keras_figlang.workflows import finishing
from tests.support.files import printed_rows, write_jsonl

RECORD = {"command": "", "training_seconds": 1, "hardware": "", "package_version": ""}


def test_every_row_of_both_papers_is_a_recipe_of_its_own():
    recipes = set()
    for row in TABLE_ROWS.values():
        recipe = row.chosen_recipe()
        # A teacher is not yet trained.
        (recipe.student if row.teacher else recipe).check(TASKS[row.task])
        recipes.add((row.task, recipe.model_dump_json()))
        assert set(row.references) <= set(TABLE_ROWS) - {row.name}
    assert len(recipes) == len(TABLE_ROWS)
    assert sum("-paper" in name for name in TABLE_ROWS) == 10 + 10 + 3 + 5 + 3 + 3


def test_a_row_is_run_once_and_its_table_comes_from_its_predictions(
    figlang, haha, tmp_path, monkeypatch
):
    command = ["reproduce", "haha-target-lin*", "--data-dir", haha, "--results", "out"]
    first = figlang(*command, "--accumulate", 2)
    run = "saved_models/rows/haha-target-linear"
    (direct,) = printed_rows(figlang("evaluate", run, "--data-dir", haha, "--json"))
    with (tmp_path / "out/table.csv").open() as file:
        lines = {line["row"]: line for line in csv.DictReader(file)}
    line = lines["haha-target-linear"]
    assert float(line["ours"]) == pytest.approx(direct["metrics"]["micro_f1"], abs=1e-5)
    interval = [float(line["low"]), float(line["high"])]
    assert interval == pytest.approx(direct["intervals"]["micro_f1"], abs=1e-5)
    assert line["command"] == "figlang train --task haha-target --recipe linear"
    assert float(line["minutes"]) > 0 and "cores" in line["hardware"]
    assert first.stdout.count("not run") == len(TABLE_ROWS) - 1
    # A model that is used again keeps the command and the time that made it.
    assert figlang(*command[:-1], "elsewhere").stdout == first.stdout
    shutil.rmtree(tmp_path / "saved_models")
    shutil.copytree(tmp_path / "elsewhere" / line["row"], tmp_path / "out" / line["row"] / "old")
    again = figlang(*command)
    assert again.stdout == first.stdout == (tmp_path / "out/table.md").read_text()
    assert "kept from" in again.stderr and not (tmp_path / "saved_models").exists()

    changed = replace(TABLE_ROWS["haha-target-linear"], settings={"max_terms": "9"})
    monkeypatch.setitem(TABLE_ROWS, changed.name, changed)
    stale = figlang(*command)
    assert stale.returncode == 2 and stale.stdout.count("not run") == len(TABLE_ROWS)
    assert (tmp_path / "out/haha-target-linear/predictions.jsonl").exists()


def test_rows_share_their_general_model_and_record_no_path(
    figlang, encoders, tmp_path, monkeypatch
):
    def in_process(arguments, tick=lambda seconds: None, on_cpu=False):
        assert main(arguments) == 0
        tick(60)

    monkeypatch.setattr(reproduction, "run_command", in_process)
    monkeypatch.setattr(finishing, "export", lambda predictor, folder: None)
    start = TableRow("general", "demo", FineTune(encoder=str(encoders["bert"]), epochs=1))
    tuned = TableRow("tuned", "demo", settings={"epochs": "1"}, start=start)
    rows = Reproduction(tmp_path / "results", tmp_path / "runs", None, ["--accumulate=2"])
    for row in (tuned, TableRow("untuned", "demo", start=start, zero_labels=True)):
        rows.finish(row, 0)
        (record,) = rows.measured(row).records
        assert record.training_seconds == (120 if row is tuned else 60)
    (record,) = rows.measured(tuned).records
    assert record.command.endswith(
        "--out start && figlang train --task demo --epochs 1 --accumulate=2 --from start"
    )
    assert str(tmp_path) not in record.model_dump_json()
    assert {each.parent.name for each in tmp_path.glob("runs/*/run.json")} == {"general", "tuned"}


@pytest.fixture
def stored(haha, tmp_path):
    """Two rows' results, with every answer right."""
    for name in ("haha-rating-default", "haha-rating-linear"):
        row, folder = TABLE_ROWS[name], tmp_path / "benchmarks/results" / name
        folder.mkdir(parents=True)
        gold = [each for each in TASKS[row.task].read("test", haha) if each.label is not None]
        write_jsonl(folder / "predictions.jsonl", [{"id": g.id, "score": g.label} for g in gold])
        write_jsonl(folder / "record.json", [RECORD | {"recipe": row.chosen_recipe().model_dump()}])
    return folder


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("predictions.jsonl", '{"id": "tw'),
        ("record.json", "[]"),
        ("record.json", json.dumps({"recipe": {"kind": "linear"}})),
        ("record.json", json.dumps(RECORD | {"recipe": {"unknown": 1}})),
    ],
)
def test_a_damaged_row_is_named_and_left_out(figlang, haha, stored, file, content):
    (stored / file).write_text(content)
    result = figlang("reproduce", stored.name, "--data-dir", haha)
    assert result.returncode == 2 and f"{stored.name} out of the table" in result.stderr
    assert result.stdout.count("not run") == len(TABLE_ROWS) - 1
    assert (stored / file).read_text() == content


def test_without_the_test_set_the_table_is_left_as_it_is(figlang, haha, stored):
    table = figlang("reproduce", "--data-dir", haha).stdout
    assert figlang("reproduce", "--data-dir", ".").returncode == 2
    assert (stored.parent / "table.md").read_text() == table


def test_a_grid_that_is_stopped_writes_the_rows_so_far(figlang, haha, stored, monkeypatch):
    monkeypatch.setattr(Reproduction, "_train", Mock(side_effect=KeyboardInterrupt))
    assert figlang("reproduce", "reddit-linear", "--data-dir", haha).returncode == 130
    assert "+0.0000 from haha-rating-default, p = 1" in (stored.parent / "table.md").read_text()


@pytest.fixture
def in_place_of_python(monkeypatch, tmp_path):
    def install(script):
        (program := tmp_path / "program").write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(program))

    return install


def test_a_closed_terminal_stops_the_command_too(in_place_of_python, tmp_path):
    in_place_of_python(f"echo $$ > {tmp_path}/pid; sleep 0.5; kill -HUP $PPID; exec sleep 60")
    previous, ticks = signal.signal(signal.SIGHUP, signal.SIG_DFL), []
    with pytest.raises(KeyboardInterrupt):
        run_command(["train"], ticks.append)
    assert ticks and signal.signal(signal.SIGHUP, previous) is signal.SIG_DFL
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_command_that_is_killed_without_a_word_is_explained(in_place_of_python):
    in_place_of_python("kill -KILL $$")
    with pytest.raises(InputError, match=r"signal 9\. If memory ran out"):
        run_command(["train"])


def test_a_row_that_fails_is_named_and_the_table_is_still_written(figlang, tmp_path):
    result = figlang("reproduce", "reddit-linear", "--data-dir", ".")
    assert result.returncode == 2 and "did not finish: reddit-linear" in result.stderr
    assert (tmp_path / "benchmarks/results/table.md").exists()


def test_the_paired_test_sees_a_small_sure_gain_and_not_a_swap():
    def measured(*wrong_rows):
        decided = [
            np.where(np.isin(range(400), rows)[:, None], 1 - gold, gold) for rows in wrong_rows
        ]
        return Measured(gold, decided, [RowRecord(**RECORD, recipe={})])

    gold = np.eye(2)[np.arange(400) % 2]
    single = measured(range(100))
    gain, swap, seeds = (
        compare("a", TASKS["reddit"], None, ["absent", "b"], {"a": found, "b": single})
        for found in (
            measured(range(90)),
            measured(range(100, 200)),
            measured(range(80), range(120)),
        )
    )
    assert gain.difference == pytest.approx(0.025) and gain.p_value < 0.01 and gain.low < 0.75
    assert swap.p_value > 0.9 and swap.reference == "b"
    assert (seeds.seeds, seeds.ours) == (2, pytest.approx(0.75))


def test_the_readmes_results_are_those_of_the_table():
    def scored_rows(file):
        lines = (Path(__file__).parents[2] / file).read_text().replace("`", "").splitlines()
        return [line.strip("| ").split(" | ") for line in lines if re.search(r"\d\) \|", line)]

    table = []
    for name, metric, paper, ours, *_, minutes, _, _, command in scored_rows(
        "benchmarks/results/table.md"
    ):
        flags = command.removeprefix("figlang train ").removesuffix(" --arch single")
        task = name.partition("-")[0]
        if name.endswith("-general"):
            flags = f"--task {task} --from the general model †"
        elif name.endswith("-general-best"):
            flags = f"--task {task} --from the best general model †"
        elif name.endswith("-small"):
            flags = f"--recipe small, a student of --task {task} --from the general model †"
        elif name.endswith("-zero-labels"):
            flags = f"{flags}, with no {task} label †"
        table.append([flags, metric, ours, paper, minutes])
    headline = scored_rows("README.md")
    assert headline and [row for row in headline if row not in table] == []
