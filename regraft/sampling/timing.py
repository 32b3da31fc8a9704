"""Hold a child's time against the leader's on the same machine, whose speed may have changed."""

import math
from collections.abc import Sequence
from statistics import fmean

from regraft.records import Result
from regraft.sampling.base import Field
from regraft.stats.sequential import deviation_of

# Where attempts are slow, the leader runs again only after such a change, or so many children.
SURPRISE, LONGEST_WAIT = math.log(1.25), 12


def recent_time(field: Field, own: float) -> float | None:
    """Return the leader's latest, unless that is old, or far from the child's."""
    for other in reversed(field.known[-LONGEST_WAIT:]):
        if not (summary := other.summary) or not summary.score:
            continue
        if other.id == field.rival.id:
            latest = summary.score
        elif summary.beside and summary.beside.generation == field.rival.id:
            latest = summary.score / summary.beside.ratio
        else:
            continue
        return latest if min(own, latest) > 0 and abs(math.log(own / latest)) < SURPRISE else None
    return None


def ratios_between(
    results: Sequence[Result], controls: Sequence[Result], earlier: Sequence[float], value: float
) -> list[float]:
    """Return the child's times over those of the leader's `controls`, which ran in turn with them.

    The leader has its `value` from its `earlier` times. There are no ratios if no clock's noise
    shows, or a time is not above zero.
    """
    own, usual = [result.score or 0.0 for result in results], fmean(earlier)
    others = [usual if each.score is None else each.score for each in controls]
    has_noise = deviation_of(own) or deviation_of(earlier) or deviation_of([usual, *others])
    if not has_noise or min(*own, *others, value) <= 0:
        return []
    return [new / old for new, old in zip(own, others, strict=True)]
