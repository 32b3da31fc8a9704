"""Find the named numbers in what a command printed."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

MOST_KEPT = 50  # names that nobody asked for
LONGEST_JSON = 2000  # lines
COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
NAME = r"[^\W\d][\w./@-]{0,79}"
SPLIT = r"(?:(?i:train|training|val|valid|validation|dev|test|eval)[ ])?"
# Quotes allow for a printed dict, and the bracket for tensor(0.5) and np.float64(0.5).
# The value takes in all of 1m30s and 0x1F, so that those are not read as 1 and 0.
VALUE = r"""["']?[ \t]*[:=][ \t]*["']?(?:[\w.]{1,20}\()?
    (?P<value>[-+−]?(?:\.?\d(?:[.,:_hmx]?\d|\.?[eE][-+]?\d)*|(?i:nan|inf|infinity|null|none)\b))
    (?:[ ]?(?P<unit>[nuµμm]?s|secs?|seconds?|min|h|[kKMGT]i?B|B|%|(?<![ ])[kKMG])(?![\w:=]))?"""
WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


class Printed(NamedTuple):
    value: float
    unit: str = ""


def numbers_in(lines: Iterable[str], wanted: Collection[str]) -> dict[str, Printed]:
    """Return the last value of each name. One that cannot be read is NaN, not the one before.

    "val loss: 1" stands for `loss` only if nothing is called just that.
    """
    unusual = [re.escape(name) for name in wanted if not re.fullmatch(NAME, name)]
    pair = re.compile(rf"(?<![\w./@-])(?P<name>{'|'.join([*unusual, SPLIT + NAME])}){VALUE}", re.X)
    found: dict[str, Printed] = {}
    stand_ins: dict[str, Printed] = {}
    for text in _with_json_joined(lines):
        for name, printed in _pairs_in(text, pair):
            if name in wanted or name in found or len(found) < MOST_KEPT + len(wanted):
                found[name] = printed
            if " " in name and (bare := name.partition(" ")[2]) in wanted:
                stand_ins[bare] = printed
    return stand_ins | found


def _with_json_joined(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines that may hold a number, and after an indented JSON object, all of it."""
    block: list[str] = []
    for line in (COLOUR.sub("", line).rstrip() for line in lines):
        if line == "{" or 0 < len(block) < LONGEST_JSON:
            block = [line] if line == "{" else [*block, line]
        if line == "}" and block:
            yield "".join(block)
            block = []
        elif ":" in line or "=" in line:
            yield line.lstrip()


def _pairs_in(line: str, pair: re.Pattern[str]) -> Iterable[tuple[str, Printed]]:
    if line.startswith("{"):
        try:
            return list(_fields(json.loads(line, parse_int=float), ""))
        except (ValueError, RecursionError):
            pass
    return [(m["name"], Printed(_number(m["value"]), m["unit"] or "")) for m in pair.finditer(line)]


def _fields(data: dict[str, object], prefix: str) -> Iterator[tuple[str, Printed]]:
    """A nested field has two names, such as `loss` and `val.loss`. Outer fields come last."""
    for name, value in data.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
    for name, value in data.items():
        is_quoted_number = isinstance(value, str) and math.isfinite(_number(value))
        if value is None or isinstance(value, float) or is_quoted_number:
            yield name, Printed(_number(str(value)))
            yield prefix + name, Printed(_number(str(value)))


def _number(text: str) -> float:
    text = text.replace("−", "-")
    try:
        return float(text.replace(",", "") if WITH_THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return math.nan
