"""Turn what a sandbox read in a command's output into a number, or say why there is none."""

import difflib
import math
import shlex

from regraft.guest.printed_numbers import Reading
from regraft.progress.figures import some_of
from regraft.records.metric import MEMORY, SECONDS, Form
from regraft.stats.units import factor_between

LARGEST = 1e100  # Above this, sums of squares could overflow.
DIGITS = 12  # that a converted value keeps, so that 0.95 ms is exactly 950 us


class NoNumber(Exception):
    """Its text completes a sentence that begins with the command."""


def is_usable(value: float) -> bool:
    return math.isfinite(value) and abs(value) < LARGEST


def take_number(
    name: str, reading: Reading, first: Form | None, pattern: str | None, others: list[str]
) -> tuple[float, Form]:
    """Return the value in the unit of generation 0, whose form is `first` once that is known."""
    if not reading.terms:
        problem = _why_none(name, reading, pattern, others)
        raise NoNumber(problem + _choices(name, reading, can_choose=first is None))
    form = Form(reading.terms[-1].unit, reading.label, reading.line)
    if first and first.label and reading.label != first.label:
        raise NoNumber(f"printed `{reading.line}`, where generation 0 printed `{first.line}`")
    unit, value = (first or form).unit, 0.0
    for term in reading.terms:
        if not is_usable(term.number):
            raise NoNumber(f"printed a last {name} that is NaN, infinite or no plain number")
        if (factor := factor_between(term.unit, unit)) is None:
            raise NoNumber(
                f"printed {name} with {term.unit or 'no unit'}, and generation 0 with "
                f"{unit or 'no unit'}. Keep to one unit"
            )
        value += term.number if factor == 1 else float(f"{term.number * factor:.{DIGITS}g}")
    return value, form


def _why_none(name: str, reading: Reading, pattern: str | None, others: list[str]) -> str:
    if reading.problem == "ambiguous":
        return f"printed nothing that is clearly the one {name}"
    if reading.problem == "unreadable":
        return f"printed a last {name} that is no number, in `{reading.line}`"
    if pattern:
        return "printed nothing that --metric-pattern matches"
    others = [other for other in others if other not in (SECONDS, MEMORY)]
    by_case = {other.lower(): other for other in others}
    if close := difflib.get_close_matches(name.lower(), by_case, 1):
        return f"printed no {name}, though it printed {by_case[close[0]]}"
    return f"printed no {name}" + (
        f", only {some_of(others)}" if others else f", as in `{name}: 0.5`"
    )


def _choices(name: str, reading: Reading, *, can_choose: bool) -> str:
    """Only the user can choose, before the run. An editor is shown the lines alone."""
    lines = []
    names = [candidate.name for candidate in reading.candidates]
    for line, pattern, own_name in reading.candidates:
        lines.append(f"  {line}")
        if can_choose:
            is_enough = own_name != name and names.count(own_name) == 1
            by_name = f"--metric {shlex.quote(own_name)}, or " if is_enough else ""
            lines.append(f"    {by_name}--metric-pattern {shlex.quote(pattern)}")
    if not lines:
        return ""
    advice = (
        "Add the flag of the one that you mean" if can_choose else "Print it as generation 0 does"
    )
    return "\n".join([". It could be:", *lines, advice])
