"""Hold a child's time against the leader's on the same machine, whose speed may have changed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from regraft.records import Beside, Generation
from regraft.sampling.base import Field

# Where attempts are slow, the leader runs again only after such a change, or so many children.
SURPRISE, LONGEST_WAIT = math.log(1.25), 12


@dataclass
class Timings:
    """What the finished generations took, on the machine as it then was."""

    _finished: dict[int, Generation] = field(default_factory=dict)

    def add(self, generation: Generation) -> None:
        self._finished[generation.id] = generation

    def recent_time(self, others: Field, own: float) -> float | None:
        """Return the leader's latest, unless that is old, or far from the child's."""
        rival = others.rival.id
        for number in list(others.known)[: -LONGEST_WAIT - 1 : -1]:
            summary = self._finished[number].summary if number in self._finished else None
            if not summary or not summary.score:
                continue
            if number == rival:
                latest = summary.score
            elif summary.beside and summary.beside.generation == rival:
                latest = summary.score / summary.beside.ratio
            else:
                continue
            return (
                latest if min(own, latest) > 0 and abs(math.log(own / latest)) < SURPRISE else None
            )
        return None


def corrected(
    child: Generation, others: Field, ratios: Sequence[float], *, in_turn: bool
) -> Generation:
    """Give its time as if the machine were as fast as it was for generation 0."""
    assert child.summary
    beside = Beside(others.rival.id, median(ratios)) if in_turn else None
    value = others.rival.validation * median(ratios)
    return replace(child, summary=replace(child.summary, beside=beside), val=value, estimate=value)
