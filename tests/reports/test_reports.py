import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from keras_figlang.data.examples import Example
from keras_figlang.data.targets import Classes
from keras_figlang.reports import charts
from keras_figlang.reports.explanation import MAX_PIECES, explain, format_explanation
from keras_figlang.runs.heads import Heads
from keras_figlang.runs.predictor import Predictor, SeparateMember
from tests.support.files import write_jsonl

TARGET = Classes(names=("plain", "sarcastic"))
MARKUP = "</p></svg><script>alert(1)</script><img src=x onerror=alert(1)> {{ 7*7 }} [a](b)"


class Rules(SeparateMember):
    def predict(self, examples):
        said = [
            0.1 + 0.3 * row.response.count("great") + 0.2 * ("rain" in row.context)
            for row in examples
        ]
        return np.column_stack([1 - np.array(said), said])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_an_explanation_credits_the_word_and_the_turn_that_count():
    found = explain(
        Heads({"": Predictor.of(TARGET, Rules())}), Example(1, "oh great \x1b[2J", ("hi", "rain"))
    )[""]
    assert [(each.text, each.effect) for each in found.turns] == [("hi", 0), ("rain", 0.2)]
    assert [each.effect for each in found.words] == [0, 0.3, 0]
    assert (found.value, found.alone, found.reading) == (0.6, 0.4, "only in context")
    text = format_explanation(found)
    assert "It reads as sarcastic only in its context." in text and "\x1b" not in text


@pytest.mark.parametrize(("text", "reading"), [("great great", "alone"), ("a " * 9000, "neither")])
def test_the_other_readings(text, reading):
    found = explain(Heads({"": Predictor.of(TARGET, Rules())}), Example(1, text, ("rain",)))[""]
    assert found.reading == reading and len(found.words) <= MAX_PIECES


def test_the_curves_agree_with_scikit_learn_and_by_hand():
    random = np.random.default_rng(0)
    said = random.random(500).round(1)
    right = random.random(500) < said
    plot = charts.precision_recall(TARGET, np.eye(2)[right * 1], np.column_stack([1 - said, said]))
    assert f"{average_precision_score(right, said):.2f}" in plot.lines[0].name
    outputs = np.array([[0.75, 0.25]] * 2 + [[0.05, 0.95]] * 2)
    plot = charts.calibration(TARGET, np.eye(2)[[0, 1, 1, 1]], outputs)
    assert (plot.lines[0].x, plot.lines[0].y) == ([0.25, 0.95], [0.5, 1])
    assert "0.150" in plot.remark


def test_markup_in_texts_ids_and_labels_stays_text(figlang, tmp_path):
    def rows(labels):
        return [
            {
                "id": MARKUP,
                "text": f"{MARKUP} {word} {n}",
                "context": [f"{n} {word}"],
                "label": label,
            }
            for n in range(20)
            for word, label in zip(("rain", "sun"), labels, strict=True)
        ]

    labels = ["<script>", "![x](//y)"]
    data = write_jsonl(tmp_path / "<b>.jsonl", rows(labels))
    figlang("train", "--data", data, "--recipe", "linear", "--out", "run")
    figlang("evaluate", "run", "--data", write_jsonl(data, rows(labels[::-1])), "--include-trained")
    page = Page(tmp_path / "run.report.html")
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}
    assert sum(text.startswith(MARKUP) for text in page.texts) == 20
    titles = {"Against baselines", "Confusion matrix", "Precision and recall", "By thread length"}
    assert titles | {"Calibration", "Learning curves", "<script>"} <= set(page.texts)
    card = (tmp_path / "run/model_card.md").read_text()
    assert r"\<script\>" in card and not re.search(r"(?<!\\)[<!]", card)


def test_the_report_goes_where_it_is_asked_or_nowhere(figlang, linear_run, tmp_path):
    linear_run.with_suffix(".report.html").unlink(missing_ok=True)
    figlang("evaluate", linear_run, "--no-report")
    figlang("evaluate", linear_run, "--report", "mine.html")
    assert (tmp_path / "mine.html").exists() and not linear_run.with_suffix(".report.html").exists()


def test_a_script_without_spaces_is_explained_by_character():
    found = explain(Heads({"": Predictor.of(TARGET, Rules())}), Example(1, "真是great啊。ดีมาก"))[""]
    pieces = {each.text: each.effect for each in found.words}
    assert list(pieces) == ["真", "是", "great", "啊", "。", "ดี", "ม", "า", "ก"]
    assert [text for text, effect in pieces.items() if effect] == ["great"]
