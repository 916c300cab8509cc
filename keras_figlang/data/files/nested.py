"""Paths such as `data.text`, which name a value inside a record."""

from typing import Any

_SHOWN_ITEMS = 3


def value_at(value: Any, path: str) -> Any:
    """A path goes through each item of a list, unless a position from 1 picks one.

    >>> row = {"votes": [{"by": "a"}, {"by": "b"}]}
    >>> value_at(row, "votes.by"), value_at(row, "votes.2.by"), value_at(row, "votes.for")
    (['a', 'b'], 'b', None)
    """
    if not path:
        return value
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        return value[path] if path in value else value_at(value.get(step), rest)
    if not isinstance(value, list):
        return None
    if step.isdecimal():
        return value_at(value[int(step) - 1], rest) if 0 < int(step) <= len(value) else None
    found = [each for item in value if (each := value_at(item, path)) is not None]
    return found[0] if len(found) == 1 else found or None


def paths_in(value: Any, path: str = "") -> list[str]:
    """Those that lead to a text, a number, or a list of them."""
    if isinstance(value, dict):
        parts = [(f"{path}.{key}" if path else key, part) for key, part in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        parts = [(path, item) for item in value[:_SHOWN_ITEMS]]
    else:
        return [path]
    return list(dict.fromkeys(each for name, part in parts for each in paths_in(part, name)))
