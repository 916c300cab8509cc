"""What a cell holds, as tools write it."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

_WRITTEN_LIST = re.compile(r"""\[\s*(["'\d{].*)?\]|\(["'].*,.*\)""", re.DOTALL)
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d.]+)\s*,?""")


def encodable(text: str) -> str:
    """Drop lone surrogates, which are left where a tool cut an emoji in half."""
    return text.encode("utf-8", "ignore").decode()


def as_list(value: Any) -> list[Any] | None:
    """A list, or one that JSON, Python or NumPy wrote into a cell."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, str) and _WRITTEN_LIST.fullmatch(value.strip()):
        for parse in (json.loads, _python_list, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                return list(parse(value))
    return None


def _python_list(text: str) -> Any:
    # NumPy puts no commas between items.
    return ast.literal_eval(_ITEM.sub(r"\1,", text.strip()))
