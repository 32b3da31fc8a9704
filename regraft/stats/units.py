"""Convert between the units of time and of memory that commands print, and rates of them."""

from functools import cache
from typing import Any

from regraft.records.metric import Form, Metric

# Pint knows many more, but to a program `m`, `K` and `mb` are no metres, kelvins or millibarns.
CONVERTIBLE = ("second", "bit")
SPELLINGS = {"KB": "kB", "secs": "s", "mins": "min", "hrs": "h"}


def factor_between(unit: str, wanted: str) -> float | None:
    """Return what a value is multiplied by, or None if the two are not known to be of one kind."""
    if unit == wanted:
        return 1.0
    parts, others = unit.split("/"), wanted.split("/")
    if len(parts) != len(others):
        return None
    factor = 1.0
    for position, (part, other) in enumerate(zip(parts, others, strict=True)):
        if part != other:
            given, asked = _in_base_units(part), _in_base_units(other)
            if not given or not asked or given[1] != asked[1]:
                return None
            factor *= (given[0] / asked[0]) ** (-1 if position else 1)
    return factor


def is_a_cost(unit: str) -> bool:
    """Say whether it is a time or an amount of memory, of which less is usually better."""
    top, _, below = unit.partition("/")
    return bool(top and _in_base_units(top) and not (below and _in_base_units(below)))


def is_a_time(metric: Metric, form: Form | None) -> bool:
    """Say whether it is a time, a time for each of something, or a rate, by its name or unit."""
    if metric.is_about_time or not form:
        return metric.is_about_time
    bases = (_in_base_units(part) for part in form.unit.split("/") if part)
    return bool(form.benchmarks) or any(base and base[1] == "second" for base in bases)


def _in_base_units(word: str) -> tuple[float, str] | None:
    import pint

    if not word.isalpha():
        return None
    try:
        size, base = _registry().get_root_units(SPELLINGS.get(word, word))
    except (pint.PintError, ValueError):
        return None
    return (float(size), str(base)) if str(base) in CONVERTIBLE else None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
