"""When a verdict on a metric may stop. Each stage has a share of its chance of a false gain.

The shares add up to less than one, so the verdict holds wherever it stops (Bonferroni's bound).
"""

from collections.abc import Sequence
from typing import NamedTuple

EARLY = (3, 4, 6, 10, 16, 25, 40, 63, 100, 160, 250, 400, 630)  # pairs
FOR_ONE_EARLY, FOR_ALL_EARLY, FOR_MORE_PAIRS = 0.1, 0.3, 0.2


class Stage(NamedTuple):
    pairs: int
    share: float


def stages_of(sizes: Sequence[int]) -> list[Stage]:
    """`sizes` are the most pairs that were allowed at first, and after each time that more were."""
    first, *later = sizes
    early = [pairs for pairs in EARLY if pairs < first]
    each = min(FOR_ONE_EARLY, FOR_ALL_EARLY / max(len(early), 1))
    return [
        *(Stage(pairs, each) for pairs in early),
        Stage(first, 1 - FOR_MORE_PAIRS - each * len(early)),
        *(Stage(pairs, FOR_MORE_PAIRS / (k * (k + 1))) for k, pairs in enumerate(later, 1)),
    ]
