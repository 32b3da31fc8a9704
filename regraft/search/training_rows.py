"""Choose the training rows that an agent is run on, and weigh what a change did to them.

Rows are named by their positions in the training split.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from regraft.records import Generation, Result
from regraft.search.lookup import ancestry
from regraft.settings.spec import RunSpec

BATCH = 10  # rows, between two counts of the failures
RECHECKED_FAILURES, RECHECKED_PASSES = 10, 5

# One generation's results on these rows, in their order.
RunOnRows = Callable[[int, Sequence[int]], Awaitable[list[Result]]]


class TrainingRows:
    def __init__(self, spec: RunSpec, count: int, run_on: RunOnRows) -> None:
        self.spec, self.count, self.run_on = spec, count, run_on

    def least_seen_first(self, parent: int, known: Sequence[Generation]) -> list[int]:
        """Order all rows by how often the editors of this lineage and of its children saw them."""
        siblings = [other for other in known if other.parent == parent]
        seen: Counter[int] = Counter()
        for other in [*ancestry(known, parent)[1:], *siblings]:
            # A row that was both shown and tried counts twice, or trying all rows would tie them.
            seen.update([*other.shown_rows, *other.tried_rows])
        return sorted(range(self.count), key=seen.__getitem__)

    async def draw(self, parent: int, known: Sequence[Generation]) -> list[int]:
        """Run the parent on new rows until enough fail, and on some that its own editor saw."""
        spec, order = self.spec, self.least_seen_first(parent, known)
        allowed = order[: spec.most_trace_rows]
        count = spec.trace_rows
        while count < len(allowed):
            results = await self.run_on(parent, allowed[:count])
            if sum(result.failed for result in results) >= spec.trace_failures:
                break
            count += BATCH
        rows = list(dict.fromkeys(allowed[:count] + await self._to_recheck(known[parent])))
        await self.run_on(parent, rows)
        return rows

    async def before_its_change(self, agent: Generation, rows: Sequence[int]) -> list[Result]:
        """Return its parent's results on those of the rows that its change may have moved."""
        if agent.parent is None:
            return []
        known = set(agent.shown_rows)
        results = await self.run_on(agent.id, rows)
        failures = [r.position for r in results if r.failed][: self.spec.trace_rows]
        return await self.run_on(agent.parent, sorted(known.intersection(rows).union(failures)))

    async def gain_of(self, child: Generation) -> float:
        """Estimate how many more of the rows that its editor saw it passes than its parent does.

        Failures and passes are weighed by their numbers. So luck, which turns some of each,
        adds nothing on average.
        """
        before = await self.run_on(child.parent or 0, child.shown_rows)
        results = await self.run_on(child.id, await self._to_recheck(child))
        after = {result.position: result.score for result in results}
        gain = 0.0
        for group in _failures_and_passes(before):
            pairs = [(result.score or 0.0, after.get(result.position)) for result in group]
            if changes := [new - old for old, new in pairs if new is not None]:
                gain += len(group) * fmean(changes)
        return round(gain, 9)

    async def _to_recheck(self, child: Generation) -> list[int]:
        if child.parent is None:
            return []
        failures, passes = _failures_and_passes(await self.run_on(child.parent, child.shown_rows))
        return [r.position for r in failures[:RECHECKED_FAILURES] + passes[:RECHECKED_PASSES]]


def _failures_and_passes(results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
    return [r for r in results if r.failed], [r for r in results if r.score == 1]
