"""Sample one job, with a new seed for each attempt. Its verdict takes pairs of them, in stages."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from regraft.errors import TooManyUnscored
from regraft.objectives.metric import MetricObjective
from regraft.objectives.paired_attempts import FEWEST_PAIRS, Method
from regraft.progress.figures import duration
from regraft.records import Beside, DomainScore, Generation, Result, Status
from regraft.records.verdict import Finding, HoldoutTest, Verdict
from regraft.sampling.base import Field, Measure, MeasureBoth, Sampling, Sides
from regraft.stats.breakdown import broken_bounds
from regraft.stats.faults import describe_failure
from regraft.stats.scores import summarise
from regraft.stats.sequential import deviation_of
from regraft.stats.stages import EARLY, stages_of

USUAL_PAIRS = 10
LOOKS_TO_WEIGH = (3, 6, 10, 15, 20)
SHARE_OF_TIME = 0.08  # that a verdict may take of a time budget


class Contest(NamedTuple):
    """How a child's attempts compare with the leader's."""

    results: list[Result]
    ranks_by_its_number: bool  # It is clearly ahead, or neither side has any noise.
    ratio: float | None = None  # of its time to the leader's, on the machine as it is now
    was_in_turn: bool = False  # whether the leader ran again for that


@dataclass
class _NoNumber(Exception):
    status: Status
    reason: str | None


@dataclass
class Attempts(Sampling):
    objective: MetricObjective

    shares_rows, first_tries = False, 1

    def __post_init__(self) -> None:
        self._merits: dict[int, list[float]] = {}  # of each finished generation's attempts

    @abstractmethod
    async def measure_alone(self, measure: Measure) -> list[Result] | None:
        """Return generation 0's attempts, or None if too few of them gave a number."""

    @abstractmethod
    async def hold_against(self, field: Field, measure: Measure) -> Contest:
        """Each attempt that `measure` returns has a number."""

    @abstractmethod
    def deviation(self, results: list[Result]) -> float | None:
        """Return None if these attempts cannot show how much the number varies."""

    def output_in(self, read_validation: Callable[[], Sequence[Result]]) -> str:
        validation = read_validation()
        return (validation[-1].feedback or "") if validation else ""

    def problem_with_the_time(self, first: Result) -> str | None:
        allowed, fewest = self.spec.time_budget, self.fewest_attempts(children=1)
        if not allowed or allowed >= fewest * first.seconds:
            return None
        return (
            f"An attempt takes {duration(first.seconds)}, and a run needs at least {fewest} of "
            "them, which the time budget does not allow."
        )

    async def validate(
        self, child: Generation, measure: Measure, field: Field | None
    ) -> Generation:
        if not field:
            results = await self.measure_alone(measure)
            return self._scored(child, results) if results else replace(child, status="unscored")
        try:
            contest = await self.hold_against(field, lambda count: _with_numbers(measure, count))
        except _NoNumber as ending:
            return replace(child, status=ending.status, reason=ending.reason)
        child, rival = self._scored(child, contest.results), field.rival
        assert child.summary
        if broken := broken_bounds(child.summary, self.objective.bounds):
            return replace(child, status="rejected", reason="; ".join(broken))
        if contest.ratio is not None:
            # Its time is given as if the machine were as fast as it was for generation 0.
            beside = Beside(rival.id, contest.ratio) if contest.was_in_turn else None
            summary, value = replace(child.summary, beside=beside), rival.validation * contest.ratio
            child = replace(child, summary=summary, val=value, estimate=value)
        if contest.ranks_by_its_number:
            return child
        # No policy may take it for better than the leader.
        estimate = min(child.val or 0, rival.validation, key=self.objective.merit)
        reason = f"not clearly better than generation {rival.id}"
        return replace(child, status="raced_out", reason=reason, estimate=estimate)

    def has_judged(self, child: Generation, results: Sequence[Result]) -> bool:
        return bool(results) and child.status not in ("pending", "over_budget")

    def finish(self, generation: Generation, results: list[Result]) -> None:
        if generation.summary:
            self._merits[generation.id] = self.values(results)

    def values(self, results: list[Result]) -> list[float]:
        return [self.objective.merit(r.score) for r in results if r.score is not None]

    def sizes_of_a_test(self, first: Generation) -> list[int]:
        return [self.most_pairs(first)]

    async def test(self, test: HoldoutTest, comparison: int, measure: MeasureBoth) -> Sides:
        if not test.best or not any(deviation_of(self._merits[n]) for n in (0, test.best)):
            sides = await measure(FEWEST_PAIRS)
            if not test.best or not any(map(varies, sides)):
                return sides
        for stage in stages_of(test.sizes or [USUAL_PAIRS]):
            sides = await measure(stage.pairs)  # There are more if an earlier try went past it.
            if len(sides[0]) == stage.pairs and self._is_clear(sides, test, comparison):
                break
        return sides

    def verdict(self, sides: Sides, test: HoldoutTest, comparison: int) -> Verdict:
        """A test with no `sizes` had one stage, and compared means."""
        method = Method()
        if test.sizes:
            stage = next(each for each in stages_of(test.sizes) if each.pairs >= len(sides[0]))
            method = Method(stage.share, by_ratios=self.is_a_time)
        return self.objective.verdict(self.rows, *sides, comparison, method)

    def tested(self, stored: Sequence[Result], test: HoldoutTest) -> int:
        if test.verdict and test.verdict.details:  # Pairs may have been added since.
            return test.verdict.n + len(test.verdict.details.left_out)
        return max(len(stored), FEWEST_PAIRS)

    def looks_to_weigh(self, first: Generation) -> list[int]:
        return [pairs for pairs in LOOKS_TO_WEIGH if pairs <= 2 * self.most_pairs(first)]

    def most_pairs(self, first: Generation) -> int:
        """Return the most that a noisy number's verdict takes. No number's value decides it."""
        if self.spec.test_size or not self.spec.time_budget:
            return self.spec.test_size or USUAL_PAIRS
        assert first.summary
        pair = 2 * max(first.summary.seconds_per_task, 0.001)
        affordable = round(SHARE_OF_TIME * self.spec.time_budget / pair)
        return max(EARLY[0], min(USUAL_PAIRS, affordable))

    def _is_clear(self, sides: Sides, test: HoldoutTest, comparison: int) -> bool:
        """A coarse number can differ by the same amount a few times in a row, by chance."""
        with contextlib.suppress(TooManyUnscored):
            verdict = self.verdict(sides, test, comparison)
            has_ties = len(set(before := self.values(sides[0]))) < len(before)
            has_no_width = not deviation_of(verdict.ci95)
            return verdict.finding is not Finding.NO_GAIN and not (has_ties and has_no_width)
        return False

    def _scored(self, child: Generation, results: list[Result]) -> Generation:
        """Only a number that every attempt printed has a mean."""
        printed = [result.metrics for result in results if result.score is not None]
        in_all = [name for name in printed[0] if all(name in each for each in printed)]
        summary = replace(
            summarise(self.rows["val"], results),
            metric=self.spec.project.metric,
            deviation=self.deviation(results),
            metrics={n: DomainScore(fmean(p[n] for p in printed), len(printed)) for n in in_all},
        )
        return child.with_scores(summary, summary.score)


def varies(results: Sequence[Result]) -> bool:
    """An attempt that failed counts as another outcome than a number."""
    values = [result.score for result in results if result.score is not None]
    return len(values) < len(results) or deviation_of(values) > 0


async def _with_numbers(measure: Measure, count: int) -> list[Result]:
    """A child's first attempt without a number is its last."""
    if (last := (results := await measure(count))[-1]).gave_no_number:
        raise _NoNumber("invalid", f"attempt {count} failed: {describe_failure(last)}")
    if last.score is None:
        raise _NoNumber("unscored", last.feedback)
    return results
