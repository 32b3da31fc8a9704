"""Sample one job with new seeds, for as long as a repeat is worth more than a new child."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from regraft.errors import TooManyUnscored
from regraft.objectives.metric import MetricObjective
from regraft.objectives.paired_attempts import FEWEST_PAIRS, Method
from regraft.progress.figures import duration
from regraft.records import DomainScore, Generation, Result, Split
from regraft.records.verdict import Finding, HoldoutTest, Verdict
from regraft.sampling.base import Field, Measure, MeasureBoth, Noise, Sampling, Sides
from regraft.sampling.timing import Timings, corrected
from regraft.stats.breakdown import broken_bounds
from regraft.stats.faults import describe_failure
from regraft.stats.intervals import detectable_difference
from regraft.stats.scores import summarise
from regraft.stats.sequential import FEWEST_ALLOWED, MOST_CARE, Rule, deviation_of, noise_near
from regraft.stats.stages import EARLY, stages_of

USUAL_PAIRS = 10
LOOKS_TO_WEIGH = (3, 6, 10, 15, 20)
SHARE_OF_TIME = 0.08  # that a verdict may take of a time budget
TO_SHOW_NOISE = 2  # attempts


@dataclass
class Repeats(Sampling):
    objective: MetricObjective
    shares_rows, first_tries = False, 1

    def __post_init__(self) -> None:
        self._merits: dict[int, list[float]] = {}  # of each finished generation's attempts
        self._timings = Timings()
        self._rule = Rule(MOST_CARE, len(self.rows["val"]))  # until generation 0 has been timed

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
        return 1 if generation else TO_SHOW_NOISE

    async def validate(
        self, child: Generation, measure: Measure, field: Field | None
    ) -> Generation:
        if not field:
            return await self._validate_alone(child, measure)
        results: list[Result] = []
        ratios: list[float] = []
        recent = None
        is_ahead = None
        while is_ahead is None:
            count = len(results) + 1
            if self._is_a_time and count % 2 == 0:  # The two take turns at going first.
                await field.measure_rival(count)
            if (last := (results := await measure(count))[-1]).gave_no_number:
                reason = f"attempt {count} failed: {describe_failure(last)}"
                return replace(child, status="invalid", reason=reason)
            if last.score is None:
                return replace(child, status="unscored", reason=last.feedback)
            if self._is_a_time and count == 1 and not self._rule.care:
                recent = self._timings.recent_time(field, last.score)
            if recent:
                ratios = [last.score / recent]
                is_ahead = self.objective.merit(last.score - recent) > 0
                break
            if self._is_a_time:
                ratios = self._ratios(results, await field.measure_rival(count), field)
            is_ahead = self._leads(results, ratios, field)
        child, rival = self._with_summary(child, results), field.rival
        assert child.summary
        if broken := broken_bounds(child.summary, self.objective.bounds):
            return replace(child, status="rejected", reason="; ".join(broken))
        if ratios:
            child = corrected(child, field, ratios, in_turn=not recent)
        if is_ahead or (not ratios and self._is_exact(results, rival.id)):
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
            self._timings.add(generation)
        if generation.summary and not generation.id:
            self._rule = self._rule_for(results)

    def values(self, results: list[Result]) -> list[float]:
        return [self.objective.merit(r.score) for r in results if r.score is not None]

    def sizes_of_a_test(self, first: Generation) -> list[int]:
        return [self._pairs(first)]

    async def test(self, test: HoldoutTest, comparison: int, measure: MeasureBoth) -> Sides:
        if not test.best or not any(deviation_of(self._merits[n]) for n in (0, test.best)):
            sides = await measure(FEWEST_PAIRS)
            if not test.best or not any(map(_varies, sides)):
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
            method = Method(stage.share, by_ratios=self._is_a_time)
        return self.objective.verdict(self.rows, *sides, comparison, method)

    def tested(self, stored: Sequence[Result], test: HoldoutTest) -> int:
        if test.verdict and test.verdict.details:  # Pairs may have been added since.
            return test.verdict.n + len(test.verdict.details.left_out)
        return max(len(stored), FEWEST_PAIRS)

    def planned(self, split: Split, first: Generation) -> int:
        if split == "test":
            is_noisy = _deviation_of(first) or any(map(deviation_of, self._merits.values()))
            return self._pairs(first) if is_noisy else FEWEST_PAIRS
        if self._is_a_time:
            return 2 * self._rule.most_pairs
        return self._rule.fewest_to_lead if _deviation_of(first) else TO_SHOW_NOISE

    def looks_to_weigh(self, first: Generation) -> list[int]:
        most = 2 * self._pairs(first)
        return [pairs for pairs in LOOKS_TO_WEIGH if pairs <= most]

    def fewest_attempts(self, children: int) -> int:
        return self.first_tries + TO_SHOW_NOISE * (1 + children) + 2 * FEWEST_PAIRS

    def noise(self, first: Generation) -> Noise | None:
        if not first.summary:
            return None
        deviation, pairs = _deviation_of(first), self._pairs(first)
        detectable = detectable_difference(deviation, pairs)
        return Noise(str(first.summary.metric), deviation, detectable, pairs)

    @property
    def _is_a_time(self) -> bool:
        return self.objective.is_a_time(self.forms())

    def _rule_for(self, first: Sequence[Result]) -> Rule:
        seconds = min(result.seconds for result in first[:TO_SHOW_NOISE])
        return Rule.for_attempts_of(seconds, len(self.rows["val"]))

    def _leads(self, results: list[Result], ratios: list[float], field: Field) -> bool | None:
        """The `ratios` are to the leader's attempts beside the child's, if the number is a time."""
        own, leader = self.values(results), self._merits[field.rival.id]
        if ratios:
            return self._rule.by_vote([self.objective.merit(ratio - 1) for ratio in ratios])
        known = [self._merits[n] for n in field.known if n in self._merits and n != field.rival.id]
        is_ahead = self._rule.by_means(own, leader, noise_near(leader, known))
        if is_ahead and not own[1:] and not any(map(deviation_of, [leader, *known])):
            return None  # It may be the first that varies, and then its verdict needs more pairs.
        return is_ahead

    def _is_exact(self, results: list[Result], rival: int) -> bool:
        """Such a child ranks as its number does."""
        leader = self._merits[rival]
        return len(leader) >= TO_SHOW_NOISE and not (deviation_of(leader) or _varies(results))

    def _ratios(self, results: list[Result], controls: list[Result], field: Field) -> list[float]:
        """There are none if no clock's noise shows, or a time is not above zero."""
        earlier = self._merits[field.rival.id]
        usual = self.objective.merit(fmean(earlier))
        own = [result.score or 0.0 for result in results]
        others = [usual if each.score is None else each.score for each in controls]
        varies = deviation_of(own) or deviation_of(earlier) or deviation_of([usual, *others])
        if not varies or min(*own, *others, field.rival.validation) <= 0:
            return []
        return [new / old for new, old in zip(own, others, strict=True)]

    def _is_clear(self, sides: Sides, test: HoldoutTest, comparison: int) -> bool:
        """A coarse number can differ by the same amount a few times in a row, by chance."""
        with contextlib.suppress(TooManyUnscored):
            verdict = self.verdict(sides, test, comparison)
            has_ties = len(set(before := self.values(sides[0]))) < len(before)
            has_no_width = not deviation_of(verdict.ci95)
            return verdict.finding is not Finding.NO_GAIN and not (has_ties and has_no_width)
        return False

    def _pairs(self, first: Generation) -> int:
        """Return the most that a noisy number's verdict takes. No number's value decides it."""
        if self.spec.test_size or not self.spec.time_budget:
            return self.spec.test_size or USUAL_PAIRS
        assert first.summary
        pair = 2 * max(first.summary.seconds_per_task, 0.001)
        affordable = round(SHARE_OF_TIME * self.spec.time_budget / pair)
        return max(EARLY[0], min(USUAL_PAIRS, affordable))

    async def _validate_alone(self, first: Generation, measure: Measure) -> Generation:
        rule = self._rule_for(results := await measure(TO_SHOW_NOISE))
        if rule.care or len(self.values(results)) < TO_SHOW_NOISE:
            results = await measure(FEWEST_ALLOWED)
        if _varies(results) and (rule.care == MOST_CARE or not self.values(results)[1:]):
            results = await measure(rule.most)
        if len(self.values(results)) < TO_SHOW_NOISE:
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
