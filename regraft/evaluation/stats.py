"""The paired difference between two agents on the same tasks, with a 95% interval."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from regraft.records import interval_in_words

Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)


class Difference(NamedTuple):
    delta: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return interval_in_words(self.low, self.high)


def paired_difference(before: Sequence[float], after: Sequence[float]) -> Difference:
    """Scores run from 0 to 1. The interval never has zero width, even if all tasks agree."""
    changes = [new - old for old, new in zip(before, after, strict=True)]
    if all(change in (-1, 0, 1) for change in changes):
        wins, losses = changes.count(1), changes.count(-1)
        low, high = _tango_low(wins, losses, len(changes)), -_tango_low(losses, wins, len(changes))
        return Difference(fmean(changes), low, high)
    # Two made-up tasks, a full win and a full loss, stand for the outliers that a small sample
    # may have missed. This is Bonett and Price's adjustment, carried over to graded scores.
    _, low, high = mean_interval([*changes, 1, -1])
    delta = fmean(changes)
    return Difference(delta, max(-1, min(low, delta)), min(1, max(high, delta)))


def mean_interval(values: Sequence[float]) -> Difference:
    """Student's interval, for two or more values."""
    from scipy.special import stdtrit

    margin = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return Difference(fmean(values), fmean(values) - margin, fmean(values) + margin)


def mean_of(parts: Sequence[Difference]) -> Difference:
    """Average independent differences. Their distances to each bound add in quadrature (MOVER)."""
    if len(parts) == 1:
        return parts[0]
    delta = fmean(part.delta for part in parts)
    below = math.hypot(*(part.delta - part.low for part in parts)) / len(parts)
    above = math.hypot(*(part.high - part.delta for part in parts)) / len(parts)
    return Difference(delta, delta - below, delta + above)


def detectable_gain(tasks: int, disagreement: float = 0.2) -> float:
    """Return the true gain that is found 4 times in 5, if the agents differ on that
    share of tasks.
    """
    squared = (Z + Z_POWER) ** 2 / tasks
    return min(1.0, max(math.sqrt(squared * disagreement), squared))


def _tango_low(wins: int, losses: int, n: int) -> float:
    """Tango (1998): the smallest difference that the score test does not reject."""

    def rejects(delta: float) -> bool:
        b = -wins - losses + (2 * n - wins + losses) * delta
        c = -losses * delta * (1 - delta)
        loss_rate = (math.sqrt(max(0.0, b * b - 8 * n * c)) - b) / (4 * n)
        variance = n * (2 * loss_rate + delta * (1 - delta))
        return wins - losses - n * delta > Z * math.sqrt(max(0.0, variance))

    low, high = -1.0, (wins - losses) / n
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if rejects(middle) else (low, middle)
    return low
