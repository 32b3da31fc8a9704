"""The paired difference between two agents on the same tasks, with a 95% interval."""

import math
from collections.abc import Sequence
from statistics import NormalDist, covariance, fmean, pvariance, stdev, variance
from typing import NamedTuple

CLEARLY = 1.8  # standard errors of a paired difference
TANGO, ADJUSTED_T = "Tango's score interval", "skew-corrected t interval with two made-up tasks"
TAIL = 0.025  # on each side
SMALLEST_OUTLIER = 1 / 3  # of the range of scores
Z = NormalDist().inv_cdf(1 - TAIL)
Z_POWER = NormalDist().inv_cdf(0.8)


class Difference(NamedTuple):
    delta: float
    low: float
    high: float


def paired_difference(
    before: Sequence[float], after: Sequence[float], comparison: int = 1
) -> Difference:
    """Scores run from 0 to 1. Tasks that all agree still leave doubt about those not drawn.

    `comparison` counts the times that these tasks have judged a winner, this one included.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    delta, tail = fmean(changes), chance_of_false_gain(comparison)
    if method_for(changes) == TANGO:
        wins, losses, z = changes.count(1), changes.count(-1), NormalDist().inv_cdf(1 - tail)
        low = _tango_low(wins, losses, len(changes), z)
        return Difference(delta, low, -_tango_low(losses, wins, len(changes), z))
    low, high = _graded_interval(changes, tail)
    unseen = _unseen_share(len(changes), tail)  # A side may crash there, and lose their scores.
    low, high = min(low, delta - unseen * fmean(after)), max(high, delta + unseen * fmean(before))
    return Difference(delta, max(-1, min(low, delta)), min(1, max(high, delta)))


def level_of(values: Sequence[float]) -> Difference:
    """Return the mean of a value that each task has, with its interval.

    For values from 0 to 1 that is Wilson's, with the share of their greatest possible variance
    that they have, and it allows for a rare task that the sample does not hold.
    """
    mean, count = fmean(values), len(values)
    if not all(0 <= value <= 1 for value in values):
        spread = mean_interval(values) if count > 1 else Difference(mean, -abs(mean), 2 * abs(mean))
        return spread._replace(low=max(spread.low, 0)) if min(values) >= 0 else spread
    share = pvariance(values) / (mean * (1 - mean)) if 0 < mean < 1 else 1.0
    pull, unseen = share * Z * Z / count, _unseen_share(count, TAIL)
    middle = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull * pull / 4) / (1 + pull)
    low, high = (
        min(middle - half, mean * (1 - unseen)),
        max(middle + half, mean + unseen * (1 - mean)),
    )
    return Difference(mean, max(low, 0), min(high, 1))


def _unseen_share(count: int, tail: float) -> float:
    """Return how common a kind of task may be, and yet not occur once among so many."""
    return 1 - math.pow(tail, 1 / count)


def method_for(changes: Sequence[float]) -> str:
    return TANGO if all(change in (-1, 0, 1) for change in changes) else ADJUSTED_T


def chance_of_false_gain(comparison: int) -> float:
    """This is alpha spending with no last look.

    The first comparison takes 2.5%, as any 95% interval does. The k-th takes 2.5% / (k(k - 1)),
    so that all the later ones add up to 2.5% more.
    """
    return TAIL / max(1, comparison * (comparison - 1))


def mean_interval(values: Sequence[float], comparison: int = 1, share: float = 1) -> Difference:
    """Student's interval, for two or more values. It uses a `share` of the comparison's chance."""
    tail = share * chance_of_false_gain(comparison)
    margin = _t(len(values), tail) * stdev(values) / math.sqrt(len(values))
    return Difference(fmean(values), fmean(values) - margin, fmean(values) + margin)


def trimmed_interval(values: Sequence[float], comparison: int = 1, share: float = 1) -> Difference:
    """Tukey and McLaughlin's interval for the mean without the outer fifth on each side."""
    ordered, cut = sorted(values), len(values) // 5
    inner = ordered[cut : len(values) - cut]
    clipped = [min(max(value, inner[0]), inner[-1]) for value in ordered]
    tail = share * chance_of_false_gain(comparison)
    margin = _t(len(inner), tail) * stdev(clipped) * math.sqrt(len(values)) / len(inner)
    return Difference(fmean(inner), fmean(inner) - margin, fmean(inner) + margin)


def _graded_interval(changes: Sequence[float], tail: float) -> tuple[float, float]:
    """Return Student's interval, with two adjustments that both widen it.

    A made-up win and a made-up loss stand for the outliers that a small sample may have missed,
    as in Bonett and Price (2012). Johnson's (1978) correction then lengthens the side that the
    changes are skewed to.
    """
    outlier = max(SMALLEST_OUTLIER, *map(abs, changes))
    values = [*changes, outlier, -outlier]
    mean, deviation, root = fmean(values), stdev(values), math.sqrt(len(values))
    t = _t(len(values), tail)
    skewness = fmean(((value - mean) / deviation) ** 3 for value in values)
    shift = skewness * (2 * t * t + 1) / (6 * root)
    error = deviation / root
    return mean - (t + max(-shift, 0)) * error, mean + (t + max(shift, 0)) * error


def _t(count: int, tail: float) -> float:
    return t_quantile(count - 1, tail)


def t_quantile(freedom: float, tail: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - tail))


def mean_of(parts: Sequence[Difference]) -> Difference:
    """Average independent differences. Their distances to each bound add in quadrature (MOVER)."""
    if len(parts) == 1:
        return parts[0]
    delta = fmean(part.delta for part in parts)
    below = math.hypot(*(part.delta - part.low for part in parts)) / len(parts)
    above = math.hypot(*(part.high - part.delta for part in parts)) / len(parts)
    return Difference(delta, delta - below, delta + above)


def detectable_gain(tasks: int, disagreement: float = 0.2) -> float:
    """Return the true gain that is found 4 times in 5, if agents differ on that share of tasks."""
    squared = (Z + Z_POWER) ** 2 / tasks
    return min(1.0, max(math.sqrt(squared * disagreement), squared))


def detectable_difference(deviation: float, pairs: int) -> float:
    """Return the true difference that so many pairs of attempts find about 4 times in 5."""
    return (_t(pairs, TAIL) + _t(pairs, 0.2)) * deviation * math.sqrt(2 / pairs)


def _tango_low(wins: int, losses: int, n: int, z: float) -> float:
    """Tango (1998): the smallest difference that the score test does not reject."""

    def rejects(delta: float) -> bool:
        b = -wins - losses + (2 * n - wins + losses) * delta
        c = -losses * delta * (1 - delta)
        loss_rate = (math.sqrt(max(0.0, b * b - 8 * n * c)) - b) / (4 * n)
        variance = n * (2 * loss_rate + delta * (1 - delta))
        return wins - losses - n * delta > z * math.sqrt(max(0.0, variance))

    low, high = -1.0, (wins - losses) / n
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if rejects(middle) else (low, middle)
    return low


def clearly_worse(changes: Sequence[float]) -> bool:
    """McNemar's statistic, which carries over to graded scores as a sign-flip test."""
    return -sum(changes) > CLEARLY * math.hypot(*changes) + 1e-9


def relative_change(
    before: Sequence[float], after: Sequence[float], comparison: int = 1, share: float = 1
) -> Difference | None:
    """Return the change in the mean as a share of the first, with Fieller's interval for pairs.

    It holds zero exactly when `mean_interval` of the changes does. There is none if the first
    mean may be zero.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    sizes = [math.copysign(1, fmean(before)) * value for value in before]
    size, change = fmean(sizes), fmean(changes)
    weight = _t(len(sizes), share * chance_of_false_gain(comparison)) ** 2 / len(sizes)
    if (a := size**2 - weight * variance(sizes)) <= 0:
        return None
    b = size * change - weight * covariance(sizes, changes)
    reach = math.sqrt(max(0.0, b * b - a * (change**2 - weight * variance(changes))))
    return Difference(change / size, (b - reach) / a, (b + reach) / a)
