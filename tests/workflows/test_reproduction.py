import csv
import os
import shutil
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

from keras_figlang.data.tasks import TASKS
from keras_figlang.recipes.table_rows import TABLE_ROWS
from keras_figlang.reports.comparison import Measured, compare
from keras_figlang.workflows.commands import run_command
from tests.support.files import printed_rows


def test_every_row_of_both_papers_is_a_recipe_of_its_own():
    recipes = set()
    for row in TABLE_ROWS.values():
        recipe = row.chosen_recipe()
        recipe.check(TASKS[row.task])
        recipes.add((row.task, recipe.model_dump_json()))
        assert row.reference in TABLE_ROWS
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
    assert line["command"] == "figlang train --task haha-target --recipe linear --accumulate=2"
    assert float(line["minutes"]) > 0 and "cores" in line["hardware"]
    assert first.stdout.count("not run") == len(TABLE_ROWS) - 1
    shutil.rmtree(tmp_path / "saved_models")
    again = figlang(*command)
    assert again.stdout == first.stdout == (tmp_path / "out/table.md").read_text()
    assert "kept from" in again.stderr and not (tmp_path / "saved_models").exists()

    changed = replace(TABLE_ROWS["haha-target-linear"], settings={"max_terms": "9"})
    monkeypatch.setitem(TABLE_ROWS, changed.name, changed)
    stale = figlang(*command)
    assert stale.returncode == 2 and stale.stdout.count("not run") == len(TABLE_ROWS)
    assert (tmp_path / "out/haha-target-linear/predictions.jsonl").exists()


def test_a_closed_terminal_stops_the_command_too(monkeypatch, tmp_path):
    # In place of Python, a program that hangs up on its parent and then would run on.
    (program := tmp_path / "program").write_text(
        f"#!/bin/sh\necho $$ > {tmp_path}/pid\nsleep 0.5\nkill -HUP $PPID\nexec sleep 60\n"
    )
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    previous, ticks = signal.signal(signal.SIGHUP, signal.SIG_DFL), []
    with pytest.raises(KeyboardInterrupt):
        run_command(["train"], ticks.append)
    assert ticks and signal.signal(signal.SIGHUP, previous) is signal.SIG_DFL
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_row_that_fails_is_named_and_the_table_is_still_written(figlang, tmp_path):
    result = figlang("reproduce", "reddit-linear", "--data-dir", ".")
    assert result.returncode == 2 and "did not finish: reddit-linear" in result.stderr
    assert (tmp_path / "benchmarks/results/table.md").exists()


def test_the_paired_test_sees_a_small_sure_gain_and_not_a_swap():
    def measured(*wrong_rows):
        decided = [
            np.where(np.isin(range(400), rows)[:, None], 1 - gold, gold) for rows in wrong_rows
        ]
        return Measured(gold, decided, [{"command": "", "training_seconds": 1, "hardware": ""}])

    gold = np.eye(2)[np.arange(400) % 2]
    single = measured(range(100))
    gain, swap, seeds = (
        compare("a", TASKS["reddit"], None, found, single)
        for found in (
            measured(range(90)),
            measured(range(100, 200)),
            measured(range(80), range(120)),
        )
    )
    assert gain.difference == pytest.approx(0.025) and gain.p_value < 0.01 and gain.low < 0.75
    assert swap.p_value > 0.9
    assert (seeds.seeds, seeds.ours) == (2, pytest.approx(0.75))
