"""Measure a noisy number again only while it is unclear whether a child leads.

This is a sequential test with two straight boundaries that meet (Whitehead's triangular test has
the same shape). It only steers the search: the verdict rests on fresh attempts.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev, variance

MOST_ATTEMPTS = 5  # of one child, unless --val-size says otherwise
FEWEST_TO_LEAD = 3  # attempts, since later children are held against the leader's mean and noise
# A child's lead, in standard errors, below which it is dropped after its first attempt, above
# which it would lead then, and at which the two boundaries meet. They were chosen with
# benchmarks/noise.py: stricter ones keep fewer duds, but leave fewer attempts for new children.
FIRST_DROP, FIRST_LEAD, LAST = 0.5, 2.0, 1.0
NEAR = 6  # standard deviations, within which two generations are taken to be equally noisy

Values = Sequence[float]


def deviation_of(values: Values) -> float:
    """Differences in the last digits of a float are no noise."""
    deviation = stdev(values) if len(values) > 1 else 0.0
    return deviation if deviation > 1e-12 * abs(fmean(values)) else 0.0


def noise_near(leader: Values, others: Iterable[Values]) -> float:
    """Pool the leader's variance with that of the generations on its level.

    Noise changes with the level: a loss of 5 varies more than one of 0.2.
    """
    pooled = [leader] if deviation_of(leader) else []
    for other in filter(deviation_of, others):
        reach = NEAR * max(deviation_of(leader), deviation_of(other))
        if abs(fmean(other) - fmean(leader)) <= reach:
            pooled.append(other)
    squares = sum((len(values) - 1) * variance(values) for values in pooled)
    return math.sqrt(squares / sum(len(values) - 1 for values in pooled)) if pooled else 0.0


def leads(child: Values, leader: Values, noise: float, most: int) -> bool | None:
    """Return None if it is still unclear. Higher values are better, and `noise` is above 0."""
    own = max(noise, deviation_of(child))
    error = math.sqrt(own**2 / len(child) + noise**2 / len(leader))
    lead, progress = (fmean(child) - fmean(leader)) / error, (len(child) - 1) / (most - 1)
    if lead <= FIRST_DROP + (LAST - FIRST_DROP) * progress:
        return False
    if lead > FIRST_LEAD + (LAST - FIRST_LEAD) * progress and len(child) >= FEWEST_TO_LEAD:
        return True
    return None
