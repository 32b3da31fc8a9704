"""The state of a search, and its decisions. A live run and a replay share this code."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from regraft.evaluation import scores
from regraft.records import Generation, Result, Row, SearchNode
from regraft.search.policies import History
from regraft.search.racing import race
from regraft.search.winner import choose_winner, contenders, leader
from regraft.settings import Settings


class SearchState:
    def __init__(self, settings: Settings, val_rows: list[Row]) -> None:
        self.settings, self.rows = settings, val_rows
        self.generations: list[Generation] = []
        self.nodes: dict[int, SearchNode] = {}  # the finished ones
        self._weights = scores.weights(val_rows)

    def known_to(self, child: int) -> int:
        """Return how many generations a child may depend on. The others may still be running."""
        return max(child - self.settings.parallel_children, 0) + 1 if child else 0

    def history(self, child: int) -> History:
        nodes = [self.nodes[number] for number in range(self.known_to(child))]
        return History(nodes, Counter(g.parent or 0 for g in self.generations[1:child]))

    def leader(self, among: Iterable[int] | None = None) -> SearchNode:
        return leader(self._contenders(among))

    def finish(self, generation: Generation, results: list[Result]) -> None:
        self.generations[generation.id] = generation
        first = [result for result in results if result.repeat < self.settings.repeats]
        summary = generation.summary
        self.nodes[generation.id] = SearchNode(
            id=generation.id,
            parent=generation.parent,
            status=generation.status,
            score=generation.estimate or 0.0,
            tasks=tuple(self._weighted(first)),
            cost=(summary.cost_per_task or summary.tokens_per_task) if summary else 0.0,
        )

    async def validate(
        self, child: Generation, measure: Callable[[int], Awaitable[list[Result]]]
    ) -> Generation:
        """Return the child with its validation score, from all tasks or from as many as
        it lasted.
        """
        known = range(self.known_to(child.id))
        rival = self.leader(known) if known and not self.settings.no_race else None

        async def weighted(count: int) -> list[float]:
            return self._weighted(await measure(count))

        outcome = await race(weighted, len(self.rows), rival and rival.tasks)
        summary = scores.summarise(self.rows, await measure(len(outcome.scores)))
        child = replace(
            child,
            status="evaluated",
            val=summary.score,
            val_n=summary.n,
            summary=summary,
            estimate=outcome.estimate,
        )
        if rival and outcome.dropped:
            reason = f"clearly behind generation {rival.id} after {summary.n} tasks"
            return replace(child, status="raced_out", reason=reason)
        return child

    async def winner(
        self,
        run_again: Callable[[int], Awaitable[list[Result]]] | None,
        among: Iterable[int] | None = None,
    ) -> int:
        async def weighted(generation: int) -> list[float]:
            assert run_again
            return self._weighted(await run_again(generation))

        return await choose_winner(self._contenders(among), weighted if run_again else None)

    def _contenders(self, among: Iterable[int] | None) -> list[SearchNode]:
        finished = [self.nodes[number] for number in sorted(among or self.nodes)]
        return contenders(finished, self.settings.max_cost_ratio)

    def _weighted(self, results: list[Result]) -> list[float]:
        return [s * w for s, w in zip(scores.by_task(results), self._weights, strict=False)]
