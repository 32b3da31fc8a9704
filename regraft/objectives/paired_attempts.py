"""The verdict on a metric: fresh attempts of the winner and generation 0, in pairs."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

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
from regraft.stats.intervals import Difference, mean_interval
from regraft.stats.sequential import deviation_of

FEWEST_PAIRS = 2
METHOD = "Student's t interval over pairs of attempts, each pair with a seed of its own"


def verdict_of_attempts(
    rows: Sequence[Row],
    sides: tuple[Sequence[Result], Sequence[Result]],
    comparison: int,
    metric: Metric,
    bounds: Sequence[Bound],
    is_held_out: bool,
) -> Verdict:
    """`sides` are generation 0's results and the winner's. Raises TooManyUnscored."""
    baseline, best = sides
    pairs, left_out = _complete_pairs(rows, baseline, best)
    before, after = ([result.score or 0.0 for result in side] for side in zip(*pairs, strict=True))
    changes = [new - old for old, new in zip(before, after, strict=True)]
    varied = bool(deviation_of(before) or deviation_of(after))
    difference = mean_interval(changes, comparison)
    if not varied:  # Then only the rounding of floats could pass for a gain.
        delta = difference.delta if deviation_of([before[0], after[0]]) else 0.0
        difference = Difference(delta, delta, delta)
    requirements = []
    for bound in bounds:
        old, new = (fmean(pair[side].metrics[bound.name] for pair in pairs) for side in (0, 1))
        requirements.append(Requirement(str(bound), old, new, bound.holds_for(new)))
    headline = Verdict(
        baseline=fmean(before),
        best=fmean(after),
        delta=difference.delta,
        ci95=(difference.low, difference.high),
        n=len(pairs),
        finding=Finding.of_interval(*sorted(map(metric.merit, difference[1:]))),
        measured=MetricDetails(metric, is_held_out, varied),
    )
    details = VerdictDetails(
        fixed=sum(metric.merit(change) > 0 for change in changes),
        broken=sum(metric.merit(change) < 0 for change in changes),
        baseline=side_of(rows, baseline),
        best=side_of(rows, best),
        left_out=left_out,
        no_model=[],
        method=METHOD,
        comparison=comparison,
        requirements=requirements,
    )
    return replace(headline, domains={rows[0].domain: headline}, details=details)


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
