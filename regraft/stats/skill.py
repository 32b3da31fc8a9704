"""Estimate each improver's skill from what its edits have earned.

An edit earns its improver's skill, plus its parent's ease, plus noise. Skill takes a random step
with each self-edit, and ease with each task edit. So relatives inform each other, and a parent
that defeats every improver counts against none. This is a Gaussian process over two family trees.
The sizes of the steps were chosen on the tuning seeds of benchmarks/improvers.py.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

USUAL_CREDIT, DISCOUNT = 0.3, 0.01  # The discount is for each self-edit, until it is tried.
# These are standard deviations. The trend is what all of a run's self-edits have in common.
LEVEL, SKILL_STEP, TREND, EASE_STEP, NOISE = 0.2, 0.2, 0.08, 0.05, 0.45

Line = frozenset[int]  # the edits that lead from generation 0 to an improver, or to a parent


class Observation(NamedTuple):
    improver: Line
    parent: Line
    credit: float | None  # None while the edit is under way
    weight: float = 1.0


class Skill(NamedTuple):
    mean: float
    doubt: float  # the standard deviation of its difference from the highest mean


def skills_of(improvers: Sequence[Line], observations: Sequence[Observation]) -> list[Skill]:
    """The figures are rounded, so that no machine's arithmetic decides a tie."""
    import numpy as np

    makers, parents = [o.improver for o in observations], [o.parent for o in observations]
    among = _kinship(makers, makers) + EASE_STEP**2 * _shared(parents, parents)
    among += np.diag([NOISE**2 / o.weight for o in observations])
    across = _kinship(improvers, makers)
    done = [place for place, o in enumerate(observations) if o.credit is not None]
    surprises = [o.credit - _expected(o.improver) for o in observations if o.credit is not None]
    pull = across[:, done] @ np.linalg.solve(among[np.ix_(done, done)], np.array(surprises))
    means = np.round([_expected(line) for line in improvers] + pull, 6)
    # An edit that is under way will lessen the doubt, whatever comes of it.
    covariance = _kinship(improvers, improvers) - across @ np.linalg.solve(among, across.T)
    best = int(np.argmax(means))
    variances = np.diag(covariance) + covariance[best, best] - 2 * covariance[best]
    doubts = np.round(np.sqrt(np.maximum(variances, 0)), 6)
    return [Skill(float(mean), float(doubt)) for mean, doubt in zip(means, doubts, strict=True)]


def _expected(improver: Line) -> float:
    return USUAL_CREDIT - DISCOUNT * len(improver)


def _kinship(some: Sequence[Line], others: Sequence[Line]) -> "NDArray[np.float64]":
    import numpy as np

    depths = np.outer([len(line) for line in some], [len(line) for line in others])
    return np.asarray(LEVEL**2 + SKILL_STEP**2 * _shared(some, others) + TREND**2 * depths)


def _shared(some: Sequence[Line], others: Sequence[Line]) -> "NDArray[np.float64]":
    """Count the edits that each pair of lines has in common."""
    import numpy as np

    columns = {edit: place for place, edit in enumerate(frozenset[int]().union(*some, *others))}
    left, right = (np.zeros((len(lines), len(columns))) for lines in (some, others))
    for table, lines in ((left, some), (right, others)):
        for row, line in zip(table, lines, strict=True):
            row[[columns[edit] for edit in line]] = 1
    return left @ right.T
