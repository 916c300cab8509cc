"""Conversations from a JSON Lines file."""

import json
from pathlib import Path
from typing import Any

from keras_figlang.data.examples import Example, Label
from keras_figlang.data.targets import Score, Target
from keras_figlang.data.text_files import read_lines
from keras_figlang.errors import InputError


def read_conversations(path: Path, *, target: Target | None = None) -> list[Example]:
    """Read every row. With a `target`, each needs one of its labels; without, labels are ignored.

    A row without an id takes its position among the rows, counted from 1.
    """
    examples: list[Example] = []
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        fields = _fields(line, where)
        examples.append(
            Example(
                id=_id(fields, where, default=len(examples) + 1),
                response=_response(fields, where),
                context=_context(fields, where),
                label=_label(fields, where, target) if target else None,
            )
        )
    if not examples:
        raise InputError(f"{path} has no rows.")
    return examples


def encodable(text: str) -> str:
    """Drop lone surrogates, which are left where a tool cut an emoji in half."""
    return text.encode("utf-8", "ignore").decode()


def _fields(line: str, where: str) -> dict[str, Any]:
    expected = 'Each line must be one JSON object, such as {"response": "...", "context": []}.'
    try:
        row = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}: column {error.colno}"
        raise InputError(f"{where}: not valid JSON ({cause}). {expected}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{where}: a value is too long or too deeply nested.") from error
    if not isinstance(row, dict):
        raise InputError(f"{where}: not an object. {expected}")
    return {name.strip().casefold(): value for name, value in row.items()}


def _id(fields: dict[str, Any], where: str, default: int) -> str | int:
    value = fields.get("id")
    if value is None:
        return default
    if type(value) not in (str, int):
        raise InputError(f'{where}: "id" must be a text or a whole number.')
    return encodable(value) if isinstance(value, str) else value


def _response(fields: dict[str, Any], where: str) -> str:
    name = next((name for name in ("response", "text") if name in fields), None)
    if name is None:
        found = ", ".join(map(repr, fields)) or "none"
        raise InputError(f'{where}: no "response" or "text" field. Its fields: {found}.')
    if not isinstance(fields[name], str | None):
        raise InputError(f'{where}: "{name}" must be a text in quotes.')
    return encodable(fields[name] or "")


def _context(fields: dict[str, Any], where: str) -> tuple[str, ...]:
    value = fields.get("context")
    turns = value if isinstance(value, list) else [value]
    if not all(isinstance(turn, str | None) for turn in turns):
        raise InputError(f'{where}: "context" must be a text or a list of texts, oldest first.')
    return tuple(encodable(turn) for turn in turns if turn)


def _label(fields: dict[str, Any], where: str, target: Target) -> Label:
    typed = fields.get("label")
    if typed is None or not str(typed).strip():
        wanted = "a number" if isinstance(target, Score) else " or ".join(target.names)
        raise InputError(f'{where}: no "label". Use {wanted}.')
    return target.parse(typed, where=where)
