"""Read one cell, so that it means the same whichever format the file was saved in."""

import ast
import datetime
import json
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from regraft.settings.allowance import DEEPEST

LONGEST_LITERAL = 100_000  # characters
# numpy writes ['a' 'b'] and array([1], dtype=int32). Strings are matched so that they stay whole.
NUMPY = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\})(?P<gap>\s+(?=['"{]))?"""
    r"|\barray(?=\()|,\s*dtype=[\w'<]+"
)


def as_text(value: object) -> str:
    """Return a cell or a JSON value, as the person who typed it would read it."""
    if isinstance(value, str):
        return value.strip() if value.isascii() else value.strip().encode(errors="replace").decode()
    if value is None or value != value:  # NaN is how pandas writes a missing value.
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        return str(value)
    return as_text(json.dumps(value, ensure_ascii=False, default=str))


def as_structure(value: object) -> Any:
    """Return the list or object that a cell spells out, as JSON or as pandas writes it.

    Any other value comes back as it is.
    """
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    try:
        parsed = json.loads(text)
        return value if len(text) > 2 * DEEPEST and is_too_deep(parsed) else parsed
    except (ValueError, RecursionError):
        pass
    if len(text) > LONGEST_LITERAL:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(NUMPY.sub(_as_python, text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
    return parsed if isinstance(parsed, list | dict) else value


def is_too_deep(value: list[Any] | dict[Any, Any]) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, list | dict)]
        if not level:
            return False
    return True


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the objects in a list, and none for any other value."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def leaves_of(value: object) -> Iterator[object]:
    """Yield every text, number and the like inside a value."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves_of(item)
    else:
        yield value


def _as_python(found: re.Match[str]) -> str:
    return (found["item"] or "") + ("," if found["gap"] else "")
