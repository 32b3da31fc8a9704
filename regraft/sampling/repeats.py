"""Repeat a generation's attempts for as long as a repeat is worth more than a new child."""

from collections.abc import Sequence
from statistics import median

from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.records import Generation, Result, Split
from regraft.sampling.attempts import Attempts, Contest, varies
from regraft.sampling.base import Field, Measure, Noise
from regraft.sampling.timing import ratios_between, recent_time
from regraft.stats.intervals import detectable_difference
from regraft.stats.sequential import FEWEST_ALLOWED, MOST_CARE, Rule, deviation_of, noise_near

TO_SHOW_NOISE = 2  # attempts


class Repeats(Attempts):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._rule = Rule(MOST_CARE, len(self.rows["val"]))  # until generation 0 has been timed

    def first_look(self, generation: int) -> int:
        return 1 if generation else TO_SHOW_NOISE

    async def measure_alone(self, measure: Measure) -> list[Result] | None:
        rule = self._rule_for(results := await measure(TO_SHOW_NOISE))
        if rule.care or len(self.values(results)) < TO_SHOW_NOISE:
            results = await measure(FEWEST_ALLOWED)
        if varies(results) and (rule.care == MOST_CARE or not self.values(results)[1:]):
            results = await measure(rule.most)
        return results if len(self.values(results)) >= TO_SHOW_NOISE else None

    async def hold_against(self, field: Field, measure: Measure) -> Contest:
        results = await measure(1)
        if self.is_a_time:
            return await self._take_turns(results, field, measure)
        while not (contest := self._by_means(results, field)):
            results = await measure(len(results) + 1)
        return contest

    def deviation(self, results: list[Result]) -> float | None:
        return deviation_of(values) if (values := self.values(results))[1:] else None

    def finish(self, generation: Generation, results: list[Result]) -> None:
        super().finish(generation, results)
        if generation.summary and not generation.id:
            self._rule = self._rule_for(results)

    def planned(self, split: Split, first: Generation) -> int:
        if split == "test":
            is_noisy = _deviation_of(first) or any(map(deviation_of, self._merits.values()))
            return self.most_pairs(first) if is_noisy else FEWEST_PAIRS
        if self.is_a_time:
            return 2 * self._rule.most_pairs
        return self._rule.fewest_to_lead if _deviation_of(first) else TO_SHOW_NOISE

    def fewest_attempts(self, children: int) -> int:
        return self.first_tries + TO_SHOW_NOISE * (1 + children) + 2 * FEWEST_PAIRS

    def noise(self, first: Generation) -> Noise | None:
        if not first.summary:
            return None
        deviation, pairs = _deviation_of(first), self.most_pairs(first)
        detectable = detectable_difference(deviation, pairs)
        return Noise(str(first.summary.metric), deviation, detectable, pairs)

    def _rule_for(self, first: Sequence[Result]) -> Rule:
        seconds = min(result.seconds for result in first[:TO_SHOW_NOISE])
        return Rule.for_attempts_of(seconds, len(self.rows["val"]))

    def _by_means(self, results: list[Result], field: Field) -> Contest | None:
        """Hold it against the leader's earlier attempts. Return None while that is unclear."""
        own, leader = self.values(results), self._merits[field.rival.id]
        known = [self._merits[g.id] for g in field.known if g.summary and g.id != field.rival.id]
        is_ahead = self._rule.by_means(own, leader, noise_near(leader, known))
        if is_ahead and not own[1:] and not any(map(deviation_of, [leader, *known])):
            return None  # It may be the first that varies, and then its verdict needs more pairs.
        is_exact = len(leader) >= TO_SHOW_NOISE and not (deviation_of(leader) or varies(results))
        return None if is_ahead is None else Contest(results, is_ahead or is_exact)

    async def _take_turns(self, results: list[Result], field: Field, measure: Measure) -> Contest:
        """The machine's speed may have changed since the leader ran, so that runs again."""
        own = results[0].score or 0.0
        if not self._rule.care and (recent := recent_time(field, own)):
            return Contest(results, self.objective.merit(own - recent) > 0, own / recent)
        while not (contest := await self._by_vote(results, field)):
            if (count := len(results) + 1) % 2 == 0:  # The two take turns at going first.
                await field.measure_rival(count)
            results = await measure(count)
        return contest

    async def _by_vote(self, results: list[Result], field: Field) -> Contest | None:
        controls, merit = await field.measure_rival(len(results)), self.objective.merit
        earlier = list(map(merit, self._merits[field.rival.id]))
        if not (ratios := ratios_between(results, controls, earlier, field.rival.validation)):
            return self._by_means(results, field)
        is_ahead = self._rule.by_vote([merit(ratio - 1) for ratio in ratios])
        return None if is_ahead is None else Contest(results, is_ahead, median(ratios), True)


def _deviation_of(first: Generation) -> float:
    return (first.summary and first.summary.deviation) or 0.0
