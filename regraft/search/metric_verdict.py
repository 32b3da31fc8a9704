"""The headline of a metric: fresh attempts of the winner and generation 0, in pairs."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from regraft.errors import TooManyUnscored
from regraft.evaluation.commands.metric import numbers_of
from regraft.evaluation.faults import describe_failure, describe_unscored, too_many_unscored
from regraft.evaluation.stats import Difference, detectable_difference, mean_interval
from regraft.progress.formatting import figure
from regraft.records import EvaluationSummary, Generation, Result, Row
from regraft.records.verdict import LeftOut, MetricDetails, Requirement, Verdict, VerdictDetails
from regraft.search.repeats import deviation_of
from regraft.search.verdict import side_of
from regraft.settings import Settings

FEWEST_PAIRS, USUAL_PAIRS = 2, 10
FEWEST_IF_NOISY, SHARE_OF_TIME = 3, 0.25  # when a time budget is short
METHOD = "Student's t interval over pairs of attempts, each pair with a seed of its own"


class Noise(NamedTuple):
    """How much generation 0's number varies, and so how small a gain the verdict can find."""

    metric: str
    deviation: float
    detectable_gain: float
    pairs: int

    @classmethod
    def of(cls, first: Generation, settings: Settings) -> "Noise | None":
        if not (summary := first.summary) or not summary.metric:
            return None
        deviation = summary.deviation or 0.0
        pairs = pairs_for(settings, summary) if deviation else FEWEST_PAIRS
        return cls(summary.metric, deviation, detectable_difference(deviation, pairs), pairs)

    def line(self) -> str:
        if not self.deviation:
            return f"{self.metric} does not vary, so each child is measured once."
        return (
            f"At this noise, a verdict from {self.pairs} attempts of each side can detect a gain "
            f"of about {figure(self.detectable_gain, 2)} in {self.metric}."
        )


def pairs_for(settings: Settings, first: EvaluationSummary) -> int:
    """Return how many pairs the verdict of a noisy number takes. No number's value decides it."""
    if settings.test_size or not settings.time_budget:
        return settings.test_size or USUAL_PAIRS
    affordable = SHARE_OF_TIME * settings.time_budget / (2 * max(first.seconds_per_task, 0.001))
    return max(FEWEST_IF_NOISY, min(USUAL_PAIRS, int(affordable)))


def varies(results: Sequence[Result]) -> bool:
    """An attempt that failed counts as another outcome than a number."""
    values = [result.score for result in results if result.score is not None]
    return len(values) < len(results) or deviation_of(values) > 0


def metric_verdict(
    settings: Settings,
    rows: Sequence[Row],
    baseline: Sequence[Result],
    best: Sequence[Result],
    comparison: int,
) -> Verdict:
    """Raises TooManyUnscored."""
    metric = settings.optimized_metric
    assert metric
    pairs, left_out = _complete_pairs(rows, baseline, best)
    before, after = ([result.score or 0.0 for result in side] for side in zip(*pairs, strict=True))
    changes = [new - old for old, new in zip(before, after, strict=True)]
    varied = bool(deviation_of(before) or deviation_of(after))
    difference = mean_interval(changes, comparison)
    if not varied:  # Then only the rounding of floats could pass for a gain.
        delta = difference.delta if deviation_of([before[0], after[0]]) else 0.0
        difference = Difference(delta, delta, delta)
    requirements = []
    for bound in settings.bounds:
        old, new = (fmean(numbers_of(pair[side])[bound.name] for pair in pairs) for side in (0, 1))
        requirements.append(Requirement(str(bound), old, new, bound.holds_for(new)))
    headline = Verdict(
        baseline=fmean(before),
        best=fmean(after),
        delta=difference.delta,
        ci95=(difference.low, difference.high),
        n=len(pairs),
        measured=MetricDetails(metric, bool(settings.project.test_eval), varied),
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
            row, side = (
                rows[lacking.position],
                "generation 0" if lacking is pair[0] else "the winner",
            )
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
