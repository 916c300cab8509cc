"""Records from JSON Lines, a JSON list, or an object keyed by id, without holding the file."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from keras_figlang.data.files.records import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Record,
    name_key,
    too_large,
)
from keras_figlang.data.files.text import BLOCK_BYTES
from keras_figlang.errors import InputError

_SPACE = re.compile(r"\s*")
_OPENS_WITH_OBJECT = re.compile(r'\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{')
_DECODER = json.JSONDecoder(strict=False)
_EXPECTED = 'Each row must be one JSON object, such as {"text": "...", "context": []}.'
# The longest token that a cut leaves an error before the end of: "-Infinity", or "\u1234".
_LONGEST_TOKEN = 10


def json_records(text: TextIO, name: str) -> Iterator[Record]:
    scanner = _Scanner(text, name)
    if scanner.take("["):
        for _ in scanner.members("]"):
            where, value = scanner.where, scanner.value()
            yield _record(where, {"text": value} if isinstance(value, str) else value)
    elif scanner.is_keyed() and scanner.take("{"):
        for _ in scanner.members("}"):
            key = scanner.value()
            scanner.expect(":")
            where, cells = _record(scanner.where, scanner.value())
            yield Record(where, cells if "id" in map(name_key, cells) else {"id": key} | cells)
    else:
        while scanner.peek():
            yield _record(scanner.where, scanner.value())
    if scanner.peek():
        raise InputError(f"{scanner.where}: not valid JSON (more follows its end). {_EXPECTED}")


def _record(where: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise InputError(f"{where}: not an object. {_EXPECTED}")
    # As in Twitter's archive: {"tweet": {...}}.
    inner = next(iter(value.values()), None)
    return Record(where, inner if len(value) == 1 and isinstance(inner, dict) else value)


class _Scanner:
    """Decodes one value at a time from a window on the text, which grows to the row limit."""

    def __init__(self, text: TextIO, name: str) -> None:
        self._text, self._name = text, name
        self._window, self._at, self._line = "", 0, 1

    @property
    def where(self) -> str:
        self.peek()
        return f"{self._name}, line {self._line}"

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._widen():
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            raise InputError(f"{self.where}: not valid JSON (expected {character!r}).")

    def members(self, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object."""
        while not self.take(closing):
            yield
            if self.peek() != closing:
                self.expect(",")

    def is_keyed(self) -> bool:
        """Whether an object of records comes next, and not one record."""
        if not self.peek() or not _OPENS_WITH_OBJECT.match(self._window, self._at):
            return False
        try:
            return all(isinstance(member, dict) for member in self._decode()[0].values())
        except InputError:
            return True

    def value(self) -> Any:
        self.peek()
        value, end = self._decode()
        if end - self._at > MAX_ROW_CHARACTERS:
            raise too_large(self.where)
        brackets = sum(self._window.count(bracket, self._at, end) for bracket in "[{")
        if brackets > MAX_NESTING and _depth(value) > MAX_NESTING:
            raise self._too_deep()
        self._advance(end)
        return value

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._window) - _LONGEST_TOKEN
                cut_off = near_end or error.msg.startswith("Unterminated")
                if cut_off and len(self._window) - self._at > MAX_ROW_CHARACTERS:
                    raise too_large(self.where) from error
                if not (cut_off and self._widen()):
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise InputError(
                        f"{self.where}: not valid JSON ({cause}). {_EXPECTED}"
                    ) from error
            except RecursionError as error:
                raise self._too_deep() from error
            except ValueError as error:
                raise InputError(f"{self.where}: a number is too long.") from error

    def _widen(self) -> bool:
        rest = self._window[self._at :]
        more = self._text.read(max(BLOCK_BYTES, len(rest)))
        self._window, self._at = rest + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self._line += self._window.count("\n", self._at, end)
        self._at = end

    def _too_deep(self) -> InputError:
        return InputError(f"{self.where}: too deeply nested. The limit is {MAX_NESTING} levels.")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [part for each in level for part in (each.values() if type(each) is dict else each)]
    return depth
