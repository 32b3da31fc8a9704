"""Find the named numbers in what a command printed."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator

MOST_KEPT = 50  # names that nobody asked for
COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
NAME = r"[^\W\d][\w./@-]{0,79}"
# Quotes allow for a printed dict, and the bracket for tensor(0.5) and np.float64(0.5).
VALUE = r"""["']?[ \t]*[:=][ \t]*["']?(?:[\w.]{1,20}\()?
    (?P<value>[-+−]?(?:\.?\d(?:[.,:]?\d|\.?[eE][-+]?\d)*|(?i:nan|inf|infinity|null|none)\b))"""
WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")

Numbers = dict[str, float]


def numbers_in(lines: Iterable[str], wanted: Collection[str]) -> Numbers:
    """Return the last value of each name. One that cannot be read is NaN, not the one before."""
    unusual = [re.escape(name) for name in wanted if not re.fullmatch(NAME, name)]
    pair = re.compile(rf"(?<![\w./@-])(?P<name>{'|'.join([*unusual, NAME])}){VALUE}", re.X)
    found: Numbers = {}
    for line in lines:
        if ":" in line or "=" in line:
            for name, value in _pairs_in(COLOUR.sub("", line).strip(), pair):
                if name in wanted or name in found or len(found) < MOST_KEPT + len(wanted):
                    found[name] = value
    return found


def _pairs_in(line: str, pair: re.Pattern[str]) -> Iterable[tuple[str, float]]:
    if line.startswith("{"):
        try:
            return list(_fields(json.loads(line, parse_int=float), ""))
        except (ValueError, RecursionError):
            pass
    return [(found["name"], _number(found["value"])) for found in pair.finditer(line)]


def _fields(data: dict[str, object], prefix: str) -> Iterator[tuple[str, float]]:
    """A nested field has two names, such as `loss` and `val.loss`. Outer fields come last."""
    for name, value in data.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
    for name, value in data.items():
        is_quoted_number = isinstance(value, str) and math.isfinite(_number(value))
        if value is None or isinstance(value, float) or is_quoted_number:
            yield name, _number(str(value))
            yield prefix + name, _number(str(value))


def _number(text: str) -> float:
    text = text.replace("−", "-")
    try:
        return float(text.replace(",", "") if WITH_THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return math.nan
