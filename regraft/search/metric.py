"""The search for a better value of one number, whose tasks are attempts with different seeds."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from regraft.evaluation.breakdown import broken_bounds
from regraft.evaluation.commands.metric import numbers_of
from regraft.evaluation.faults import describe_failure
from regraft.evaluation.scores import summarise
from regraft.records import Generation, Result, Row, Split
from regraft.records.verdict import Verdict
from regraft.search.metric_verdict import FEWEST_PAIRS, metric_verdict, pairs_for, varies
from regraft.search.objective import node_for
from regraft.search.repeats import FEWEST_TO_LEAD, deviation_of, leads, noise_near
from regraft.search.state import Measure, MeasureBoth, SearchState
from regraft.search.verdict import Rows
from regraft.settings import Settings

BASELINE_ATTEMPTS = 5  # if the first three differ


def search_for(settings: Settings, rows: Rows, *, began_in_format_1: bool = False) -> SearchState:
    kind = MetricSearch if settings.optimized_metric else SearchState
    return kind(settings, list(rows["val"]), began_in_format_1=began_in_format_1)


class MetricSearch(SearchState):
    def __init__(
        self, settings: Settings, val_rows: list[Row], *, began_in_format_1: bool = False
    ) -> None:
        super().__init__(settings, val_rows)
        assert settings.optimized_metric
        self.metric = settings.optimized_metric
        self._merits: dict[int, list[float]] = {}  # of each finished generation's attempts

    def first_look(self, generation: int) -> int:
        return 1 if generation else FEWEST_TO_LEAD

    def planned(self, split: Split, rows: Rows) -> int:
        first = self.generations[0].summary
        assert first
        if split == "test":
            return pairs_for(self.settings, first) if first.deviation else FEWEST_PAIRS
        return FEWEST_TO_LEAD if first.deviation else 1

    def ties_with_its_parent(self, child: Generation) -> bool:
        return False

    def has_judged(self, child: Generation, results: Sequence[Result]) -> bool:
        return bool(results) and child.status not in ("pending", "over_budget")

    def finish(self, generation: Generation, results: list[Result]) -> None:
        self.generations[generation.id] = generation
        self.nodes[generation.id] = node_for(generation, self.nodes, self.settings)
        if generation.summary:
            self._merits[generation.id] = self._merits_of(results)

    async def validate(self, child: Generation, measure: Measure) -> Generation:
        if not child.id:
            return await self._validate_baseline(child, measure)
        known = range(self.known_to(child.id))
        rival = self.leader(known)
        others = [self._merits[n] for n in known if n in self._merits and n != rival.id]
        leader = self._merits[rival.id]
        noise = noise_near(leader, others)
        for count in range(1, len(self.rows) + 1):
            results = await measure(count)
            if (last := results[-1]).gave_no_number:
                reason = f"attempt {count} failed: {describe_failure(last)}"
                return replace(child, status="invalid", reason=reason)
            if last.score is None:
                return replace(child, status="unscored", reason=last.feedback)
            # A number that never varies is known at once, and ranks as it is.
            is_ahead = not noise or leads(self._merits_of(results), leader, noise, len(self.rows))
            if is_ahead is not None:
                break
        child = self._with_summary(child, results)
        assert child.summary
        if broken := broken_bounds(child.summary, self.settings.bounds):
            return replace(child, status="rejected", reason="; ".join(broken))
        if is_ahead:
            return child
        # No policy may take it for better than the leader.
        estimate = min(child.val or 0, rival.validation, key=self.metric.merit)
        reason = f"not clearly better than generation {rival.id}"
        return replace(child, status="raced_out", reason=reason, estimate=estimate)

    async def winner(
        self,
        run_again: Callable[[int, int], Awaitable[list[Result]]] | None,
        among: Iterable[int] | None = None,
    ) -> int:
        """The leader has been measured several times already, if that tells anything."""
        return self.leader(among).id

    async def test(self, best: int, measure: MeasureBoth) -> tuple[list[Result], list[Result]]:
        first = self.generations[0].summary
        assert first
        if not best or not first.deviation:
            sides = await measure(FEWEST_PAIRS)
            if not best or not any(map(varies, sides)):
                return sides
        return await measure(pairs_for(self.settings, first))

    def tested(self, stored: Sequence[Result], rows: Rows) -> int:
        return max(len(stored), FEWEST_PAIRS)

    def verdict(
        self, rows: Rows, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Verdict:
        return metric_verdict(self.settings, rows["test"], baseline, best, comparison)

    async def _validate_baseline(self, first: Generation, measure: Measure) -> Generation:
        results = await measure(FEWEST_TO_LEAD)
        if varies(results):
            results = await measure(self.settings.val_size or BASELINE_ATTEMPTS)
        if len(self._merits_of(results)) < FEWEST_TO_LEAD:
            return replace(first, status="unscored")
        return self._with_summary(first, results)

    def _with_summary(self, child: Generation, results: list[Result]) -> Generation:
        printed = [numbers_of(result) for result in results if result.score is not None]
        in_all = [name for name in printed[0] if all(name in each for each in printed)]
        summary = replace(
            summarise(self.rows, results),
            metric=self.metric.name,
            deviation=deviation_of(self._merits_of(results)) if printed[1:] else None,
            numbers={name: fmean(each[name] for each in printed) for name in in_all},
        )
        mean = summary.score
        return replace(
            child, status="evaluated", val=mean, val_n=summary.n, summary=summary, estimate=mean
        )

    def _merits_of(self, results: Sequence[Result]) -> list[float]:
        return [self.metric.merit(r.score) for r in results if r.score is not None]
