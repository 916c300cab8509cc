"""A real entry to HAHA 2021 gets its published scores. Run with `make parity`."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.parity


@pytest.mark.parametrize(
    ("task", "metric", "published"),
    [
        ("haha-humor", "f1", 0.8544),
        ("haha-rating", "rmse", 0.6226),
        ("haha-mechanism", "macro_f1", 0.2031),
        ("haha-target", "micro_f1", 0.3225),
    ],
)
def test_umuteams_entry(figlang, task, metric, published):
    entry = Path(os.environ["FIGLANG_DATA_DIR"], "submissions/umuteam_run_6.csv")
    result = figlang("evaluate", "--task", task, "--predictions", entry, "--json")
    assert json.loads(result.stdout)["metrics"][metric] == pytest.approx(published, abs=5e-5)
