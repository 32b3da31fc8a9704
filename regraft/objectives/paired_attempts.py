"""The verdict on a metric: fresh attempts of the winner and generation 0, in pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from regraft.errors import TooManyUnscored
from regraft.objectives.paired_tasks import side_of
from regraft.records import Result, Row
from regraft.records.metric import Bound, Metric
from regraft.records.verdict import (
    Finding,
    LeftOut,
    MetricDetails,
    Requirement,
    Verdict,
    VerdictDetails,
)
from regraft.stats.faults import describe_failure, describe_unscored, too_many_unscored
from regraft.stats.intervals import Difference, mean_interval, relative_change, trimmed_interval
from regraft.stats.sequential import deviation_of

FEWEST_PAIRS = 2
BY_MEANS = "Student's t interval over pairs of attempts, each pair with a seed of its own"
BY_RATIOS = (
    "a trimmed t interval over the ratios in pairs of attempts, each pair with a seed of its own"
)


class Method(NamedTuple):
    share: float = 1.0  # of the chance of a false gain, which this stage of the verdict may use
    by_ratios: bool = False


class _Comparison(NamedTuple):
    baseline: float
    best: float
    difference: Difference
    relative: Difference | None  # as a share of the baseline
    method: str


def verdict_of_attempts(
    rows: Sequence[Row],
    sides: tuple[Sequence[Result], Sequence[Result]],
    comparison: int,
    metric: Metric,
    bounds: Sequence[Bound],
    is_held_out: bool,
    method: Method,
) -> Verdict:
    """`sides` are generation 0's results and the winner's. Raises TooManyUnscored."""
    baseline, best = sides
    pairs, left_out = _complete_pairs(rows, baseline, best)
    before, after = ([result.score or 0.0 for result in side] for side in zip(*pairs, strict=True))
    changes = [new - old for old, new in zip(before, after, strict=True)]
    varied = bool(deviation_of(before) or deviation_of(after))
    is_by_ratios = method.by_ratios and varied and min(*before, *after) > 0
    found = (_by_ratios if is_by_ratios else _by_means)(before, after, comparison, method.share)
    difference = found.difference
    if not varied:  # Then only the rounding of floats could pass for a gain.
        delta = difference.delta if deviation_of([before[0], after[0]]) else 0.0
        difference = Difference(delta, delta, delta)
    is_a_lead = metric.merit(difference.delta) > 0
    ratios = [new / old for old, new in zip(before, after, strict=True)] if is_by_ratios else []
    against = [ratio for ratio in ratios if is_a_lead and metric.merit(ratio - 1) < 0]
    worst = min(against, key=metric.merit, default=None)
    requirements = []
    for bound in bounds:
        old, new = (fmean(pair[side].metrics[bound.name] for pair in pairs) for side in (0, 1))
        requirements.append(Requirement(str(bound), old, new, bound.holds_for(new)))
    headline = Verdict(
        baseline=found.baseline,
        best=found.best,
        delta=difference.delta,
        ci95=(difference.low, difference.high),
        n=len(pairs),
        finding=Finding.of_interval(*sorted(map(metric.merit, difference[1:]))),
        measured=MetricDetails(metric, is_held_out, varied, found.relative, worst),
    )
    details = VerdictDetails(
        fixed=sum(metric.merit(change) > 0 for change in changes),
        broken=sum(metric.merit(change) < 0 for change in changes),
        baseline=side_of(rows, baseline),
        best=side_of(rows, best),
        left_out=left_out,
        no_model=[],
        method=found.method,
        comparison=comparison,
        requirements=requirements,
    )
    return replace(headline, domains={rows[0].domain: headline}, details=details)


def _by_means(
    before: list[float], after: list[float], comparison: int, share: float
) -> _Comparison:
    changes = [new - old for old, new in zip(before, after, strict=True)]
    difference = mean_interval(changes, comparison, share)
    relative = relative_change(before, after, comparison, share)
    return _Comparison(fmean(before), fmean(after), difference, relative, BY_MEANS)


def _by_ratios(
    before: list[float], after: list[float], comparison: int, share: float
) -> _Comparison:
    """A slow spell multiplies both times of a pair, and a stall spoils only one pair."""
    logarithms = [math.log(new) - math.log(old) for old, new in zip(before, after, strict=True)]
    found = trimmed_interval(logarithms, comparison, share)
    relative = Difference(*(math.expm1(min(each, 50)) for each in found))
    usual = math.exp(trimmed_interval(list(map(math.log, before))).delta)
    difference = Difference(*(usual * each for each in relative))
    return _Comparison(usual, usual + difference.delta, difference, relative, BY_RATIOS)


def _complete_pairs(
    rows: Sequence[Row], baseline: Sequence[Result], best: Sequence[Result]
) -> tuple[list[tuple[Result, Result]], list[LeftOut]]:
    """A winner that fails more often gets no verdict, since it may fail where it would do badly.

    Generation 0's failures are nothing that an editor chose, so their pairs are just left out.
    """
    failures = [result for result in best if result.gave_no_number]
    first_failures = [result for result in baseline if result.gave_no_number]
    if len(failures) > len(first_failures):
        raise TooManyUnscored(
            f"the winner failed in {len(failures)} of {len(best)} fresh attempts, which is more "
            f"than generation 0 did. {describe_failure(failures[0])}"
        )
    pairs, left_out = [], []
    for pair in zip(baseline, best, strict=True):
        if lacking := next((result for result in pair if result.score is None), None):
            row = rows[lacking.position]
            side = "generation 0" if lacking is pair[0] else "the winner"
            reason = f"in {side}, {' '.join(str(lacking.error).split())}"
            left_out.append(LeftOut(row.domain, row.id, reason))
        else:
            pairs.append(pair)
    possible = len(best) - len(first_failures)
    if possible < FEWEST_PAIRS:
        raise TooManyUnscored(
            f"generation 0 failed in {len(first_failures)} of {len(best)} fresh attempts. "
            f"{describe_failure(first_failures[0])}"
        )
    if len(pairs) < FEWEST_PAIRS or too_many_unscored(possible - len(pairs), possible):
        own = [new for old, new in zip(baseline, best, strict=True) if not old.gave_no_number]
        raise TooManyUnscored(describe_unscored(rows, [*own, *baseline], "test"))
    return pairs, left_out
