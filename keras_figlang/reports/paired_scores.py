"""Several runs' decisions on the same rows, each against the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_figlang.data.examples import Example
from keras_figlang.data.metrics import NAMES, bootstrap, format_metric, interval, measure, p_value
from keras_figlang.data.targets import Target
from keras_figlang.reports.evaluation import slices_of
from keras_figlang.reports.wording import aligned, printable


@dataclass(frozen=True)
class PairedScores:
    target: Target
    rows: Sequence[Example]
    runs: Sequence[str]
    # [runs, rows, outputs]
    decided: np.ndarray
    source: str = ""
    note: str | None = None
    by: str | None = None

    def as_dict(self) -> dict[str, Any]:
        """What `evaluate RUN RUN --json` prints."""
        found = {
            "metric": self.target.metric,
            "source": self.source,
            "note": self.note,
        } | self._table()
        if self.by:
            found["slices"] = {
                name: replace(
                    self, rows=[self.rows[n] for n in numbers], decided=self.decided[:, numbers]
                )._table()
                for name, numbers in slices_of(self.rows, self.by).items()
            }
        return found

    def _table(self) -> dict[str, Any]:
        gold = self.target.encode(self.rows)
        scores = [measure(self.target, gold, decided) for decided in self.decided]
        samples = bootstrap(self.target, gold, list(self.decided))[self.target.metric]
        lines = [
            {"run": name, "score": score, "interval": [*interval(own[None])]}
            for name, score, own in zip(self.runs, scores, samples, strict=True)
        ]
        for line, score, gains in zip(lines[1:], scores[1:], samples[1:] - samples[0], strict=True):
            line |= {
                "difference": score - scores[0],
                "difference_interval": [*interval(gains[None])],
                "p_value": p_value(gains),
            }
        return {"rows": len(gold), "runs": lines}


def format_paired_scores(found: dict[str, Any]) -> str:
    metric = found["metric"]

    def signed(value: float) -> str:
        return "+" * (value >= 0) + format_metric(metric, value)

    def cells(line: dict[str, Any]) -> list[str]:
        ends = " to ".join(format_metric(metric, end) for end in line["interval"])
        paired = ["", "", ""]
        if "difference" in line:
            gap = " to ".join(map(signed, line["difference_interval"]))
            paired = [signed(line["difference"]), gap, f"{line['p_value']:.3f}"]
        return [printable(line["run"]), format_metric(metric, line["score"]), ends, *paired]

    header = ["Run", NAMES[metric], "95% interval", "Difference", "Paired interval", "p"]
    sections = []
    for title, table in [(found["source"], found), *found.get("slices", {}).items()]:
        note = [found["note"]] if table is found and found["note"] else []
        lines = map(str.rstrip, aligned([header, *map(cells, table["runs"])]))
        sections.append(
            "\n".join([f"{printable(title)}, {table['rows']:,} rows", *note, "", *lines])
        )
    return "\n\n".join(sections)
