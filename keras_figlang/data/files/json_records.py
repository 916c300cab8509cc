"""Records from JSON Lines, or from a JSON document without holding all of it.

Python's own parser takes the lines, being faster and more lenient. ijson takes the rest.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import ijson

from keras_figlang.data.files.records import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Record,
    UsedNames,
    name_key,
    too_large,
)
from keras_figlang.errors import InputError

# JSON may be assigned to a JavaScript variable.
_VARIABLE = re.compile(r"\s*(\w+ )?[\w.$]+ ?= ?(?=[\[{])")
JSON_START = re.compile(rf'({_VARIABLE.pattern}|\s*)(\{{\s*["}}]|\[\s*(\{{|"|\]\s*$))')
_PIECE_CHARACTERS = 2**16
_DECODER = json.JSONDecoder(strict=False)
_EXPECTED = 'Each row must be one JSON object, such as {"text": "...", "context": []}.'
# What programs write and ijson refuses: Python's NaN, half of an emoji, the byte-order mark of
# a joined file, and the end of a JavaScript statement. Each opens with a literal, for speed.
_NOT_JSON: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(r'"(?<=[^\\\s,:\[{]")\s*:\s*(?:NaN|-?Infinity)'), '":null'),
    (
        re.compile(r"\\(?:(\\|u[dD][89abAB]..\\u[dD][c-fC-F]..)|u[dD][89a-fA-F]..)"),
        lambda found: found[0] if found[1] else "",
    ),
    (re.compile(r"\ufeff(?<![^\]}]\ufeff)(?=[\[{](?:\s*\"\w|\s*\{|\s*$))"), ""),
    (re.compile(r";(?<=[\]}];)\s*$"), ""),
]


class _Object(dict):
    """One that knows the line on which it began."""

    line: int


def json_records(text: TextIO, name: str, used: UsedNames) -> Iterator[Record]:
    layout = _Layout(name, used)
    for number in itertools.count(1):
        if not (line := text.readline(MAX_ROW_CHARACTERS)):
            return
        if not (content := line.lstrip("\ufeff").strip()):
            continue
        if (value := _whole_object(content)) is None:
            line = line.lstrip("\ufeff")
            line = line[variable.end() :] if (variable := _VARIABLE.match(line)) else line
            yield from _document_records(_pieces(line, text, number), layout)
            return
        yield from layout.records(value, number)


def _whole_object(line: str) -> dict[str, Any] | None:
    try:
        value = _DECODER.decode(line) if line[0] == "{" else None
    except (ValueError, RecursionError):
        return None
    is_deep = line.count("{") + line.count("[") > MAX_NESTING and _depth(value) > MAX_NESTING
    return None if is_deep else value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [part for each in level for part in (each.values() if type(each) is dict else each)]
    return depth


def _pieces(first: str, text: TextIO, number: int) -> Iterator[tuple[int, str]]:
    """Each line with its number, a long one in parts that end at a comma. "" is the end."""
    starts = range(0, len(first), _PIECE_CHARACTERS)
    parts = itertools.chain(
        (first[start : start + _PIECE_CHARACTERS] for start in starts),
        iter(lambda: text.readline(_PIECE_CHARACTERS), ""),
    )
    rest = ""
    for part in parts:
        piece, ends_line = rest + part, part[-1] in "\r\n"
        end = len(piece) if ends_line or len(piece) > MAX_ROW_CHARACTERS else piece.rfind(",") + 1
        piece, rest = piece[:end], piece[end:]
        if piece:
            yield number, piece
        number += ends_line
    yield from [(number, rest)] * bool(rest) + [(number, "")]


def _as_json(piece: str) -> bytes:
    for pattern, replacement in _NOT_JSON:
        piece = pattern.sub(replacement, piece)
    # To ijson, no bytes are the end.
    return piece.encode() or b" "


def _document_records(pieces: Iterable[tuple[int, str]], layout: "_Layout") -> Iterator[Record]:
    """A value is built until it ends or outgrows a row. Then its rows go as each one ends."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    stack: list[Any] = []
    rows, key, held, since = None, "", 0, 0
    for line, piece in pieces:
        since, held = since if held else line, held + len(piece)
        failure = _parse(parser, piece)
        for event, value in events:
            if event == "map_key":
                key = value
            elif event in ("end_map", "end_array"):
                ended = stack.pop()
                if not stack:
                    yield from layout.records(ended, line, rows)
                    rows, held = None, 0
            else:
                if event == "start_map":
                    value = _Object()
                    value.line = line
                elif event == "start_array":
                    value = []
                elif event == "number" and not isinstance(value, int):
                    value = float(value)
                if stack and isinstance(stack[-1], list):
                    stack[-1].append(value)
                elif stack:
                    stack[-1][key] = value
                elif not isinstance(value, list | dict):
                    raise layout.error(line, f"not an object. {_EXPECTED}")
                if isinstance(value, list | dict):
                    stack.append(value)
                if len(stack) > MAX_NESTING:
                    raise layout.error(
                        line, f"too deeply nested. The limit is {MAX_NESTING} levels."
                    )
        events.clear()
        held *= bool(stack)
        if stack and rows is None and (isinstance(stack[0], list) or held > MAX_ROW_CHARACTERS):
            rows = layout.rows_in(stack[0], line, is_large=True)
        if rows and len(rows) > (unfinished := int(any(part is rows for part in stack[:-1]))):
            yield from layout.take(rows, line, leaving=unfinished)
            held = 0
        if failure:
            raise layout.error(line, f"not valid JSON ({failure}). {_EXPECTED}")
        if held > MAX_ROW_CHARACTERS:
            raise too_large(f"{layout.name}, line {since}")


def _parse(parser: Any, piece: str) -> str | None:
    """Returns what is wrong, if anything."""
    try:
        parser.send(_as_json(piece)) if piece else parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        return str(error).splitlines()[0].rstrip(".").rpartition(": ")[2] or "a bad value"
    return None


class _Layout:
    """Tells a record from a list of them, an object of them by id, or a list under one key."""

    def __init__(self, name: str, used: UsedNames) -> None:
        self.name = name
        self._has_text = functools.lru_cache(256)(lambda names: bool(used(names)))
        # Such as the context, whose turns are no rows.
        self._has_other_role = functools.lru_cache(256)(
            lambda key: {"text", key} == set(used(["text", key])) and not used([key])
        )

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def records(self, value: Any, line: int, rows: Any = None) -> Iterable[Record]:
        rows = self.rows_in(value, line) if rows is None else rows
        return [self._record(value, line)] if rows is None else self.take(rows, line)

    def rows_in(self, value: Any, line: int, *, is_large: bool = False) -> Any:
        """The list or object whose members are records. None if `value` itself is one."""
        if isinstance(value, list):
            return value
        if self._is_record(value):
            return None
        lists = {
            key: part
            for key, part in value.items()
            if isinstance(part, list) and _holds_objects(part) and not self._has_other_role(key)
        }
        found = [key for key, part in lists.items() if self._is_record(self._inner(part[0]))]
        if len(found) > 1:
            raise self.error(
                line, f"both {found[0]!r} and {found[1]!r} hold posts. Give each its own file."
            )
        if not found and self._enclosed(value):
            return None
        is_bare = "id" not in value and not any(isinstance(part, str) for part in value.values())
        if found or (len(lists) == 1 and (is_bare or is_large)):
            return lists[next(iter(found or lists))]
        is_keyed = len(value) > 1 or any(map(str.isdigit, "".join(value)))
        return value if is_keyed and all(isinstance(v, dict) for v in value.values()) else None

    def take(self, rows: Any, line: int, leaving: int = 0) -> list[Record]:
        """Remove the records from `rows`, but for the last `leaving`."""
        count = len(rows) - leaving
        if isinstance(rows, list):
            taken, rows[:count] = rows[:count], []
            return [self._record({"text": v} if isinstance(v, str) else v, line) for v in taken]
        keyed = ((key, self._record(rows.pop(key), line)) for key in list(rows)[:count])
        return [
            Record(where, cells if "id" in map(name_key, cells) else {"id": key} | cells)
            for key, (where, cells) in keyed
        ]

    def _record(self, value: Any, line: int) -> Record:
        if not isinstance(value, dict):
            raise self.error(line, f"not an object. {_EXPECTED}")
        return Record(f"{self.name}, line {getattr(value, 'line', line)}", self._inner(value))

    def _inner(self, value: dict[str, Any]) -> dict[str, Any]:
        """As in Twitter's archive: {"tweet": {...}}."""
        if len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
            return value if self._is_record(value) else inner
        return self._enclosed(value) or value

    def _enclosed(self, value: dict[str, Any]) -> dict[str, Any] | None:
        """The one record in an envelope, as in {"data": {...}, "includes": {...}}."""
        parts = value.values()
        if len(value) < 2 or not all(isinstance(part, dict | list) for part in parts):
            return None
        if self._is_record(value) or any(map(str.isdigit, "".join(value))):
            return None
        records = [part for part in parts if isinstance(part, dict) and self._is_record(part)]
        return records[0] if len(records) == 1 else None

    def _is_record(self, value: dict[str, Any]) -> bool:
        texts = tuple(key for key, part in value.items() if isinstance(part, str))
        return self._has_text(texts) or self._has_text(
            # What holds objects is a text column only as the start of a path.
            tuple(f"{key}.1" if _holds_objects(part) else key for key, part in value.items())
        )


def _holds_objects(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)
