"""Phrases that several reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras_figlang.data.examples import Example
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.targets import Classes, Score, Target, has_two_classes
from keras_figlang.runs.operating_point import Expected

_SHOWN_LABELS = 30


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() or c == "\u200d" else " " for c in text).split())


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def describe_columns(columns: Columns) -> str:
    parts = [
        f"{role}: {name if isinstance(name, str) else ', '.join(name)}"
        for role, name in columns.in_use.items()
    ]
    if columns.unlabelled_values:
        parts.append(f"unlabelled: {', '.join(columns.unlabelled_values)}")
    return printable("; ".join(parts))


def describe_labels(target: Target, rows: Sequence[Example]) -> str:
    if isinstance(target, Score):
        return f"a score, from {target.low:g} to {target.high:g}"
    counts = zip(target.names, target.encode(rows).sum(axis=0), strict=True)
    listed = [f"{printable(name)} ({count:,.0f})" for name, count in counts]
    shown = ", ".join(listed[:_SHOWN_LABELS] + ["..."] * (len(listed) > _SHOWN_LABELS))
    if isinstance(target, Classes) and has_two_classes(target):
        return f"2 classes: {shown}; the positive one is {printable(target.names[target.positive])}"
    kind = f"{len(listed)} classes" if isinstance(target, Classes) else "a label set"
    return f"{kind}: {shown}"


def describe_operating_point(point: Expected) -> list[str]:
    figures = {"Precision": point.precision, "Recall": point.recall}
    traffic = f", if it is on {100 * point.prevalence:.3g}% of posts" if point.prevalence else ""
    return [
        f"Threshold  {point.threshold:.4f} for {printable(point.label)}, on {point.rows:,} "
        f"rows{traffic}",
        *(
            f"{name:<10} {each.value:.1%} (95% interval {each.low:.1%} to {each.high:.1%})"
            for name, each in figures.items()
        ),
        f"Flagged    {point.flagged_share:.1%} of posts",
    ]


def aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """A table, with its first column to the left and the others to the right."""
    first, *widths = (max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True))
    return [
        f"{name:<{first}}"
        + "".join(f"{cell:>{width + 2}}" for cell, width in zip(cells, widths, strict=True))
        for name, *cells in rows
    ]


def under_headings(by_head: Mapping[str, str]) -> str:
    return "\n\n".join(
        f"== {printable(name)} ==\n{text}" if name else text for name, text in by_head.items()
    )
