"""An audit, as `figlang audit` prints it and as rows of a table."""

from typing import Any

from keras_figlang.reports.wording import printable, shortened

COLUMNS = ("problem", "where", "id", "label", "predicted", "doubt", "text")
_SHOWN_CONFLICTS = 20


def audit_rows(found: dict[str, Any]) -> list[dict[str, Any]]:
    rows = [{"problem": "suspect"} | row for row in found["suspects"]]
    for number, group in enumerate(found["conflicts"], start=1):
        rows += [{"problem": f"conflict {number}"} | row for row in group]
    return rows


def format_audit(found: dict[str, Any]) -> str:
    lines = [
        f"The {len(found['suspects']):,} most doubtful of {found['rows']:,} labels, by "
        f"{found['method']}:"
    ]
    for row in found["suspects"]:
        lines += [
            "",
            f"{_place(row)}, predicted {_label(row['predicted'])}, doubt {row['doubt']:.2f}",
            _text(row),
        ]
    conflicts = found["conflicts"]
    lines += ["", f"Texts whose copies have different labels: {len(conflicts):,}"]
    for group in conflicts[:_SHOWN_CONFLICTS]:
        lines += ["", *map(_place, group), _text(group[0])]
    if len(conflicts) > _SHOWN_CONFLICTS:
        lines += ["", "For the rest, pass --output FILE or --json."]
    return "\n".join(lines)


def _place(row: dict[str, Any]) -> str:
    return f"{printable(row['where'])}: labelled {_label(row['label'])}"


def _text(row: dict[str, Any]) -> str:
    return f"  {shortened(printable(row['text']), 200)}"


def _label(answer: Any) -> str:
    if isinstance(answer, float):
        return f"{answer:.3g}"
    return printable(
        "; ".join(map(str, answer)) or "none" if isinstance(answer, list) else str(answer)
    )
