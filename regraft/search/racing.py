"""Stop evaluating a child once a sequential paired test shows that it trails the leader."""

import math
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

FIRST_LOOK = 10  # tasks
GROWTH = 1.3  # from one look to the next
THRESHOLD = 1.8  # standard errors

# The scores of the first N tasks in the split's order.
Measure = Callable[[int], Awaitable[list[float]]]


class Race(NamedTuple):
    scores: list[float]  # as far as it got
    estimate: float  # of its score on the whole split
    dropped: bool


async def race(measure: Measure, total: int, leader: Sequence[float] | None) -> Race:
    """It looks after fixed prefixes only, so the outcome does not depend on timing."""
    for count in looks(total) if leader else ():
        assert leader
        scores = await measure(count)
        changes = [own - other for own, other in zip(scores, leader, strict=False)]
        if clearly_worse(changes):
            return Race(scores, max(0.0, fmean(leader) + fmean(changes)), True)
    scores = await measure(total)
    return Race(scores, fmean(scores), False)


def looks(total: int) -> list[int]:
    counts = [FIRST_LOOK]
    while counts[-1] < total:
        counts.append(math.ceil(counts[-1] * GROWTH))
    return counts[:-1]


def clearly_worse(changes: Sequence[float]) -> bool:
    """McNemar's statistic, which carries over to graded scores as a sign-flip test."""
    return -sum(changes) > THRESHOLD * math.hypot(*changes) + 1e-9
