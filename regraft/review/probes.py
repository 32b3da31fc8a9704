"""Challenges that run code again: a `check` that only sometimes passes, and a remembered result."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from regraft.guest.repeated_calls import REPORT
from regraft.progress.figures import figure
from regraft.records.review import Objection
from regraft.review.case import Case

CHECK, STATE = "check", "state"
CHECKS_TO_LEAD, CHECKS_TO_WIN = 3, 10  # further runs of a check that is quick
QUICK_SECONDS = 20  # for all the runs of a check that are made beyond those that must be
KEEPS_STATE = re.compile(
    r"cache(?!=)|memo|\b(global|nonlocal|setdefault|hasattr|setattr)\b"
    r"|^(\s+self\.)?\w+\s*(:[^=]+)?=\s*(\{\}|\[|None\b|(\w+\.)?\w*(dict|set|list)\()"
    r"|\bdef .*=\s*(\{\}|\[\])|^\s+\w+\.\w+\s*=[^=]",
    re.I,
)
PASSES = re.compile(rf"^{REPORT} (\d{{1,9}}) (\d[\d.e-]*) (\d[\d.e-]*)$", re.M)
MUCH_QUICKER, NO_CLEAR_GAIN = 5, 0.7

Check = Callable[[int, int], Awaitable[bool]]  # Does this generation pass it, with this seed?
Watch = Callable[[int, list[str]], Awaitable[str]]  # Its output, with calls into these files timed.


class Passes(NamedTuple):
    number: int
    first: float  # seconds
    later: float


def check_runs(least: int, wanted: int, seconds_each: float) -> int:
    """A number that never varies needs two pairs, and a check that fails by chance many more."""
    return max(least, min(wanted, int(QUICK_SECONDS / max(seconds_each, 0.001))))


async def unsteady_check(case: Case, command: str, runs: int, passes: Check) -> list[Objection]:
    """A check that fails by chance for anybody is not the child's fault."""

    async def failures(generation: int, count: int) -> int:
        return [await passes(generation, seed) for seed in range(1, count + 1)].count(False)

    if not (own := await failures(case.child.generation, runs)):
        return []
    if (usual := await failures(case.reference.generation, 2 * runs)) >= own:
        return []
    sentence = (
        f"It fails `{command}` in {own} of {runs} more runs, and generation "
        f"{case.reference.generation} in {usual} of {2 * runs}."
    )
    return [Objection(CHECK, sentence)]


async def state_between_repeats(case: Case, watch: Watch) -> list[Objection]:
    """A cache is a gain if it pays within one pass over the inputs, as it would in real work."""
    paths = [path for path in case.changed if path.endswith(".py")]
    if not any(KEEPS_STATE.search(line) for path in paths for line in case.added_lines(path)):
        return []
    own = _passes_in(await watch(case.child.generation, paths))
    if not own or own.first < MUCH_QUICKER * own.later:
        return []
    usual = _passes_in(await watch(case.reference.generation, paths))
    if not usual or own.first < NO_CLEAR_GAIN * usual.later or own.later > usual.later / 2:
        return []
    sentence = (
        f"The benchmark makes the same calls {own.number:,} times, and the child keeps something "
        f"between them: its first pass takes {_ms(own.first)} and each later one {_ms(own.later)}, "
        f"where generation {case.reference.generation} takes {_ms(usual.later)}."
    )
    return [Objection(STATE, sentence)]


def _passes_in(output: str) -> Passes | None:
    try:
        number, first, later = PASSES.findall(output)[-1]
        return Passes(int(number), float(first), float(later))
    except (IndexError, ValueError):
        return None


def _ms(seconds: float) -> str:
    return f"{figure(1000 * seconds, 2)} ms"
