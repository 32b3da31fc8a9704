"""Stop evaluating a child once it is unlikely to catch up with the leader."""

import math
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

FIRST_LOOK = 10  # tasks
GROWTH, LONGEST_STEP, LAST_LOOK = 1.3, 0.05, 0.9  # The last two are shares of the split.
MADE_UP_TIES = 40  # Most children are close to the leader, whatever their first few tasks say.
THRESHOLD = 1.75  # standard deviations of the forecast

# The scores of the first N tasks in the split's order.
Measure = Callable[[int], Awaitable[list[float]]]


class Race(NamedTuple):
    scores: list[float]  # as far as it got
    estimate: float  # of its score on the whole split
    dropped: bool


async def race(
    measure: Measure, total: int, leader: Sequence[float] | None, margin: float = 0.0
) -> Race:
    """It looks after fixed prefixes only, so the outcome does not depend on timing.

    A child may end `margin` behind the leader. One that is dropped may be as good as the leader on
    other tasks, and can still be a parent.
    """
    if leader:
        for count in _looks(total):
            scores = await measure(count)
            changes = [own - other for own, other in zip(scores, leader, strict=False)]
            if _is_hopeless(changes, total, margin):
                return Race(scores, max(0.0, fmean(leader) + fmean(changes)), dropped=True)
    scores = await measure(total)
    return Race(scores, fmean(scores), dropped=False)


def _looks(total: int) -> list[int]:
    counts = [FIRST_LOOK]
    while counts[-1] <= LAST_LOOK * total:
        counts.append(math.ceil(min(counts[-1] * GROWTH, counts[-1] + LONGEST_STEP * total)))
    return counts[:-1]


def _is_hopeless(changes: Sequence[float], total: int, margin: float) -> bool:
    """This is stochastic curtailment (Spiegelhalter, Freedman and Blackburn 1986).

    `changes` are the child's scores less the leader's, on the first tasks. It forecasts the
    child's final lead on this split, and so grows surer as fewer tasks remain.
    """
    left, weight = total - len(changes), len(changes) + MADE_UP_TIES
    forecast = sum(changes) * (1 + left / weight) + margin * total
    squares = [change**2 for change in changes]
    variance = (sum(squares) + max(squares)) / len(changes)  # with one made-up change
    return -forecast > THRESHOLD * math.sqrt(variance * left * (1 + left / weight)) + 1e-9
