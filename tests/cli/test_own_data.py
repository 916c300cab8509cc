"""From a user's export to predictions, through the commands."""

import json
import random

import pytest

from keras_figlang.data.files.sources import Rows
from keras_figlang.data.reading.columns import ColumnChoice
from keras_figlang.data.tasks.own_task import OwnTask
from keras_figlang.recipes.choosing import choose_recipe
from tests.support.files import printed_rows, write_csv, write_jsonl

FILLER = ["el", "día", "niño", "tren", "lluvia", "café", "lunes", "casa", "perro", "sol"]
COLUMNS = ["--text-column", "Frase", "--label-column", "veredicto", "--id-column", "ref"]
LINEAR = ["--recipe", "linear", "--out", "run"]


def posts(count, seed):
    """Sorted by label, with one in ten ironic, which one word gives away four times in five."""
    draw = random.Random(seed)
    for number in range(count):
        ironic = number >= 0.9 * count
        cue = ["genial"] * (draw.random() < (0.8 if ironic else 0.02))
        text = " ".join(draw.choices(FILLER, k=7) + cue)
        yield [f"{number:04}", text, "Irónico" if ironic else "Literal"]


@pytest.fixture
def export(tmp_path):
    rows = [*posts(800, 0), ["a", "", "Literal"], ["b", " ", ""], ["c", "sin etiqueta", ""]]
    return write_csv(tmp_path / "my posts.csv", [["ref", "frase", "veredicto"], *rows])


def test_the_plan_shows_what_was_understood(figlang, export):
    result = figlang("train", "--data", export, *COLUMNS, "--recipe", "linear", "--dry-run")
    assert "Skipping 2 rows whose text is empty" in result.stderr
    for line in (
        "my-posts: 720 training rows, 80 validation rows, 1 unlabelled",
        "text: frase; label: veredicto; id: ref",
        "2 classes: Literal (720), Irónico (80); the positive one is Irónico",
    ):
        assert line in result.stdout


def test_rare_labels_are_found_and_the_run_remembers_its_columns(figlang, export, tmp_path):
    assert figlang("train", "--data", export, *COLUMNS, *LINEAR).returncode == 0
    fresh = write_csv(tmp_path / "new.csv", [["REF", "Frase", "Veredicto"], *posts(1000, 1)])
    (report,) = printed_rows(figlang("evaluate", "run", "--data", fresh, "--json"))
    assert (
        report["rows"] == 1000 and report["metrics"]["f1"] > 0.65 and not report["trained_on_rows"]
    )
    rows = printed_rows(figlang("predict", "run", fresh))
    assert rows[7]["id"] == "0007" and {row["label"] for row in rows} == {"Irónico", "Literal"}
    mean = sum(row["probabilities"]["Irónico"] for row in rows) / len(rows)
    assert mean == pytest.approx(0.1, abs=0.03)
    card = (tmp_path / "run/model_card.md").read_text()
    assert all(f"## {title}" in card for title in ("Data", "Settings", "Scores", "Limits"))
    assert "Irónico (80)" in card and "genial" not in card


def test_an_excel_file_from_spain_trains_the_same_model(figlang, export, tmp_path):
    rows = [
        [*row[:2], row[2].upper() if n % 7 == 3 else row[2]] for n, row in enumerate(posts(800, 0))
    ]
    saved = [["REF", "FRASE", "Veredicto"], [], *rows, ["", "", ""]]
    options = {"above": "Informe;;\r\n", "encoding": "cp1252", "delimiter": ";"}
    printed = []
    for path in (export, write_csv(tmp_path / "excel.csv", saved, **options)):
        run = figlang("train", "--data", path, *COLUMNS, "--recipe", "linear").stdout.strip()
        printed.append(printed_rows(figlang("predict", run, "--text", "genial, lunes")))
    assert printed[0] == printed[1]


def test_evaluate_finds_the_validation_rows_and_leaves_out_the_training_rows(figlang, export):
    figlang("train", "--data", export, *COLUMNS, *LINEAR)
    (held_out,) = printed_rows(figlang("evaluate", "run", "--json"))
    assert (held_out["split"], held_out["rows"]) == ("validation", 80)
    moved = export.rename("moved.csv")
    assert "is no longer at" in figlang("evaluate", "run").stderr
    again = figlang("evaluate", "run", "--data", moved, "--split", "validation", "--json")
    assert printed_rows(again)[0]["metrics"] == held_out["metrics"]
    assert (
        "720 rows that the run was trained on" in figlang("evaluate", "run", "--data", moved).stdout
    )


@pytest.mark.parametrize(
    ("labels", "field", "expected"),
    [
        ((False, True), "label", True),
        (([], [3, 5]), "labels", [3, 5]),
        (("10,5", "900"), "score", pytest.approx(900, abs=200)),
    ],
)
def test_each_kind_of_label_comes_back(figlang, tmp_path, labels, field, expected):
    rows = [{"body": text, "label": labels["genial" in text]} for _, text, _ in posts(400, 0)]
    kind = ["--kind", "score"] * (field == "score")
    figlang("train", "--data", write_jsonl(tmp_path / "a.jsonl", rows), *LINEAR, *kind)
    (row,) = printed_rows(figlang("predict", "run", "--text", "genial el tren genial"))
    assert row[field] == expected and (field != "label" or row[field] is True)
    assert (
        figlang("evaluate", "run").returncode
        == figlang("explain", "run", "--text=a").returncode
        == 0
    )


@pytest.mark.parametrize(
    ("text", "encoder"),
    [
        ("I love it when the train is late", "roberta-base"),
        ("Me encanta esperar", "xlm-roberta-base"),
    ],
)
def test_the_default_encoder_suits_the_language(text, encoder):
    task = OwnTask.of(Rows([{"text": text, "label": n} for n in (0, 1)]), ColumnChoice(), None)
    neural = choose_recipe("default", task, {}).recipe.members[0]
    assert (neural.encoder, neural.turns) == (f"FacebookAI/{encoder}", 0)


def test_calibration_can_be_left_out_and_changes_no_label(figlang, export, tmp_path):
    found = []
    for flags in ([], ["--no-calibration"]):
        run = figlang("train", "--data", export, *COLUMNS, "--recipe", "linear", *flags).stdout
        found.append(printed_rows(figlang("predict", run.strip(), export))[:800])
    assert [row["label"] for row in found[0]] == [row["label"] for row in found[1]]
    assert found[0] != found[1]
    assert json.loads((tmp_path / run.strip() / "calibration/stage.json").read_text())["slope"] == 1


def test_a_run_remembers_a_column_that_it_was_told_to_ignore(figlang, tmp_path):
    rows = [["id", "parent_id", "text", "label"], *([1, 1, *row[1:]] for row in posts(100, 0))]
    data = write_csv(tmp_path / "a.csv", rows)
    assert "different posts have the id" in figlang("train", "--data", data, *LINEAR).stderr
    figlang("train", "--data", data, *LINEAR, "--parent-column", "none")
    assert figlang("evaluate", "run").returncode == figlang("predict", "run", data).returncode == 0
