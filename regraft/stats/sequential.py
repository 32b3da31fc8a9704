"""Measure a noisy number again only while that is worth more than a new child.

These rules only steer the search: the verdict rests on fresh attempts. Their constants were chosen
with benchmarks/noise.py.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, stdev

MOST_ATTEMPTS = 5  # of one child, unless --val-size says otherwise
FEWEST_ALLOWED = 3  # by --val-size
# An edit's real time would do as well, but then the same seed would not give the same search.
USUAL_EDIT = 180  # seconds
MOST_CARE, LEAD_FOR_CARE = 2, 0.4  # The latter is in standard errors.
NEAR = 6  # standard deviations, within which two generations are taken to be equally noisy

Values = Sequence[float]


def deviation_of(values: Values) -> float:
    """Differences in the last digits of a float are no noise."""
    return _deviation(tuple(values))


@lru_cache(maxsize=4096)  # Each attempt of a child asks it of every earlier generation.
def _deviation(values: tuple[float, ...]) -> float:
    deviation = stdev(values) if len(values) > 1 else 0.0
    return deviation if deviation > 1e-12 * abs(fmean(values)) else 0.0


def noise_near(leader: Values, others: Iterable[Values]) -> float:
    """Pool the leader's variance with that of the generations on its level.

    Noise changes with the level: a loss of 5 varies more than one of 0.2.
    """
    if leader[1:] and not deviation_of(leader):
        return 0.0
    pooled = [leader] if leader[1:] else []
    for other in filter(deviation_of, others):
        reach = NEAR * max(deviation_of(leader), deviation_of(other))
        if abs(fmean(other) - fmean(leader)) <= reach:
            pooled.append(other)
    squares = sum((len(values) - 1) * deviation_of(values) ** 2 for values in pooled)
    return math.sqrt(squares / sum(len(values) - 1 for values in pooled)) if pooled else 0.0


@dataclass(frozen=True)
class Rule:
    """Its methods say whether a child leads, or None while that is unclear. Higher is better."""

    care: int  # 0, 1 or 2: an edit costs about 10 ** care attempts
    most: int

    @classmethod
    def for_attempts_of(cls, seconds: float, most: int) -> "Rule":
        care = round(math.log10(USUAL_EDIT / max(seconds, 0.001)))
        return cls(min(max(care, 0), MOST_CARE), most)

    @property
    def fewest_to_lead(self) -> int:
        return 1 + self.care

    @property
    def most_pairs(self) -> int:
        return (2, FEWEST_ALLOWED, self.most)[self.care]

    def by_means(self, child: Values, leader: Values, noise: float) -> bool | None:
        """This is a sequential test with two straight boundaries that meet, as Whitehead's has."""
        lead, own = fmean(child) - fmean(leader), max(noise, deviation_of(child))
        if not self.care:
            return lead > 0
        if not own:  # One attempt cannot show that a child is as steady as the leader.
            return lead > 0 if child[1:] else None
        error = math.sqrt(own**2 / len(child) + noise**2 / len(leader))
        above = lead / error - LEAD_FOR_CARE * self.care
        unclear = self.care * (self.most - len(child)) / (self.most - 1)
        if above <= -unclear:
            return False
        return True if above > unclear and len(child) >= self.fewest_to_lead else None

    def by_vote(self, leads: Values) -> bool | None:
        """Each pair of attempts has one vote, so that a stall of any length costs only that."""
        pairs, won = self.most_pairs, sum(lead > 0 for lead in leads)
        needed = int(pairs / 2 + self.care * math.sqrt(pairs) / 4) + 1
        if won >= needed:
            return True
        return False if won + pairs - len(leads) < needed else None
