"""Sample one job with new seeds, for as long as its noise leaves a child's lead unclear."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from regraft.objectives.base import Objective
from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.progress.figures import duration
from regraft.records import DomainScore, Generation, Result, Rows, Split
from regraft.sampling.base import Field, Measure, MeasureBoth, Noise, Sampling
from regraft.settings.spec import RunSpec
from regraft.stats.breakdown import broken_bounds
from regraft.stats.faults import describe_failure
from regraft.stats.intervals import detectable_difference
from regraft.stats.scores import summarise
from regraft.stats.sequential import FEWEST_TO_LEAD, deviation_of, leads, noise_near

USUAL_PAIRS = 10
LOOKS_TO_WEIGH = (3, 6, 10, 15, 20)
FEWEST_IF_NOISY, SHARE_OF_TIME = 3, 0.25  # of pairs, when a time budget is short


class Repeats(Sampling):
    shares_rows, first_tries = False, 1

    def __init__(self, spec: RunSpec, objective: Objective, rows: Rows) -> None:
        super().__init__(spec, objective, rows)
        self._merits: dict[int, list[float]] = {}  # of each finished generation's attempts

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

    def first_look(self, generation: int) -> int:
        return 1 if generation else FEWEST_TO_LEAD

    async def validate(
        self, child: Generation, measure: Measure, field: Field | None
    ) -> Generation:
        if not field:
            return await self._validate_first(child, measure)
        most, rival = len(self.rows["val"]), field.rival
        others = [self._merits[n] for n in field.known if n in self._merits and n != rival.id]
        leader = self._merits[rival.id]
        noise = noise_near(leader, others)
        for count in range(1, most + 1):
            results = await measure(count)
            if (last := results[-1]).gave_no_number:
                reason = f"attempt {count} failed: {describe_failure(last)}"
                return replace(child, status="invalid", reason=reason)
            if last.score is None:
                return replace(child, status="unscored", reason=last.feedback)
            # A number that never varies is known at once, and ranks as it is.
            is_ahead = not noise or leads(self.values(results), leader, noise, most)
            if is_ahead is not None:
                break
        child = self._with_summary(child, results)
        assert child.summary
        if broken := broken_bounds(child.summary, self.objective.bounds):
            return replace(child, status="rejected", reason="; ".join(broken))
        if is_ahead:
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

    async def test(
        self, first: Generation, best: int, measure: MeasureBoth
    ) -> tuple[list[Result], list[Result]]:
        if not best or not _deviation_of(first):
            sides = await measure(FEWEST_PAIRS)
            if not best or not any(map(_varies, sides)):
                return sides
        return await measure(self._pairs(first))

    def tested(self, stored: Sequence[Result]) -> int:
        return max(len(stored), FEWEST_PAIRS)

    def planned(self, split: Split, first: Generation) -> int:
        if split == "test":
            return self._pairs(first) if _deviation_of(first) else FEWEST_PAIRS
        return FEWEST_TO_LEAD if _deviation_of(first) else 1

    def looks_to_weigh(self, first: Generation) -> list[int]:
        most = 2 * self._pairs(first)
        return [pairs for pairs in LOOKS_TO_WEIGH if pairs <= most]

    def fewest_attempts(self, children: int) -> int:
        return self.first_tries + FEWEST_TO_LEAD + children + 2 * FEWEST_PAIRS

    def noise(self, first: Generation) -> Noise | None:
        if not first.summary:
            return None
        deviation, pairs = _deviation_of(first), self.planned("test", first)
        detectable = detectable_difference(deviation, pairs)
        return Noise(str(first.summary.metric), deviation, detectable, pairs)

    def _pairs(self, first: Generation) -> int:
        """Return how many the verdict of a noisy number takes. No number's value decides it."""
        if self.spec.test_size or not self.spec.time_budget:
            return self.spec.test_size or USUAL_PAIRS
        assert first.summary
        pair = 2 * max(first.summary.seconds_per_task, 0.001)
        affordable = int(SHARE_OF_TIME * self.spec.time_budget / pair)
        return max(FEWEST_IF_NOISY, min(USUAL_PAIRS, affordable))

    async def _validate_first(self, first: Generation, measure: Measure) -> Generation:
        results = await measure(FEWEST_TO_LEAD)
        if _varies(results):
            results = await measure(len(self.rows["val"]))
        if len(self.values(results)) < FEWEST_TO_LEAD:
            return replace(first, status="unscored")
        return self._with_summary(first, results)

    def _with_summary(self, child: Generation, results: list[Result]) -> Generation:
        """Only a number that every attempt printed has a mean."""
        printed = [result.metrics for result in results if result.score is not None]
        in_all = [name for name in printed[0] if all(name in each for each in printed)]
        summary = replace(
            summarise(self.rows["val"], results),
            metric=self.spec.project.metric,
            deviation=deviation_of(self.values(results)) if printed[1:] else None,
            metrics={n: DomainScore(fmean(p[n] for p in printed), len(printed)) for n in in_all},
        )
        return child.with_scores(summary, summary.score)


def _deviation_of(first: Generation) -> float:
    return (first.summary and first.summary.deviation) or 0.0


def _varies(results: Sequence[Result]) -> bool:
    """An attempt that failed counts as another outcome than a number."""
    values = [result.score for result in results if result.score is not None]
    return len(values) < len(results) or deviation_of(values) > 0
