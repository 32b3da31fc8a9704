"""The state of a search, and its decisions. A live run and a replay share this code."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from regraft.evaluation import scores
from regraft.evaluation.breakdown import broken_bounds
from regraft.evaluation.faults import too_many_unscored
from regraft.records import Generation, Result, Row, SearchNode, Split
from regraft.records.verdict import Verdict
from regraft.search import format_1
from regraft.search.objective import node_for, reaches, slack
from regraft.search.policies import History
from regraft.search.racing import FIRST_LOOK, RacingRule, race
from regraft.search.verdict import Rows, verdict_of
from regraft.search.winner import choose_cheapest, choose_winner, contenders, ranked
from regraft.settings import Settings

# Each gives the results on the first N tasks: of one generation, or of both sides of a verdict.
Measure = Callable[[int], Awaitable[list[Result]]]
MeasureBoth = Callable[[int | None], Awaitable[tuple[list[Result], list[Result]]]]


class SearchState:
    def __init__(
        self, settings: Settings, val_rows: list[Row], *, began_in_format_1: bool = False
    ) -> None:
        self.settings, self.rows, self.began_in_format_1 = settings, val_rows, began_in_format_1
        self.seeks_cost = settings.objective == "cost"
        self.racing = RacingRule(slack(settings) if self.seeks_cost else 0)
        if began_in_format_1:
            self.racing = format_1.PlainRace()
        self.generations: list[Generation] = []
        self.nodes: dict[int, SearchNode] = {}  # the finished ones
        self._weights = scores.weights(val_rows)
        self._baseline: dict[int, float | None] = {}  # generation 0's score on each task

    def known_to(self, child: int) -> int:
        """Return how many generations a child may depend on. The others may still be running."""
        if child < len(self.generations) and (known := self.generations[child].submitted_after):
            return known
        return max(child - self.settings.parallel_children, 0) + 1 if child else 0

    def history(self, child: int) -> History:
        return self._history(range(self.known_to(child)), child)

    def whole_history(self) -> History:
        """An outside editor waits for no other, so it may build on any finished generation."""
        return self._history(sorted(self.nodes), len(self.generations))

    def leader(self, among: Iterable[int] | None = None) -> SearchNode:
        return ranked(self._contenders(among))[0]

    def reason_to_end(self, child: int) -> str | None:
        """Return the setting by which this child is not to be begun, if any."""
        settings, known = self.settings, range(self.known_to(child))
        leader = self.leader(known)
        score = self.generations[leader.id].val or 0
        if settings.target is not None and reaches(score, settings.target, settings):
            return "target"
        tied = [node for node in self._contenders(known) if node.standing == leader.standing]
        if settings.patience and known[-1] - tied[0].id >= settings.patience:
            return "patience"
        return None

    def would_lead(self, child: Generation) -> bool:
        nodes = [self.nodes[number] for number in sorted(self.nodes)]
        nodes.append(node_for(child, self.nodes, self.settings))
        return ranked(contenders(nodes, self.settings.max_cost_ratio))[0].id == child.id

    def ties_with_its_parent(self, child: Generation) -> bool:
        """Validation cannot tell the two apart, so training rows are worth a look."""
        if child.status != "evaluated" or child.parent is None or self.seeks_cost:
            return False
        return abs(self.nodes[child.parent].validation - (child.estimate or 0)) < 1e-9

    def finish(self, generation: Generation, results: list[Result]) -> None:
        self.generations[generation.id] = generation
        first = scores.in_set(results, 0, self.settings.repeats)
        if generation.id == 0:
            self._baseline = scores.by_task(first)
        tasks = tuple(self._weighted(first))
        self.nodes[generation.id] = node_for(generation, self.nodes, self.settings, tasks)

    def first_look(self, generation: int) -> int:
        """Return how many validation tasks it is run on before anything is decided."""
        return FIRST_LOOK if generation else len(self.rows)

    def planned(self, split: Split, rows: Rows) -> int:
        """Return how many attempts a winner can be expected to make on this split."""
        return len(rows[split]) * self.settings.repeats

    def has_judged(self, child: Generation, results: Sequence[Result]) -> bool:
        """Say whether its status came from `validate`."""
        return child.status in ("evaluated", "raced_out", "unscored")

    async def validate(self, child: Generation, measure: Measure) -> Generation:
        """Return the child with its validation score, from as many tasks as it lasted."""
        known, rival = range(self.known_to(child.id)), None
        if known and not self.settings.no_race:
            rival = self.nodes[0] if self.seeks_cost else self.leader(known)

        async def weighted(count: int) -> list[float]:
            return self._weighted(await measure(count))

        outcome = await race(weighted, len(self.rows), rival and rival.tasks, self.racing)
        summary = scores.summarise(self.rows, await measure(len(outcome.scores)))
        child = replace(
            child,
            status="evaluated",
            val=summary.score,
            val_n=summary.n,
            summary=summary,
            estimate=outcome.estimate,
        )
        if too_many_unscored(summary.unscored, len(self.rows)):
            reason = f"{summary.unscored} of its validation tasks could not be scored"
            return replace(child, status="unscored", reason=reason)
        if rival and outcome.dropped:
            reason = f"{self.racing.finding} generation {rival.id} after {summary.n} tasks"
            return replace(child, status="raced_out", reason=reason)
        if broken := broken_bounds(summary, self.settings.bounds):
            return replace(child, reason="; ".join(broken))
        return child

    async def winner(
        self,
        run_again: Callable[[int, int], Awaitable[list[Result]]] | None,
        among: Iterable[int] | None = None,
    ) -> int:
        """`run_again` gives a generation's second results on the first N validation tasks."""

        async def weighted(generation: int, count: int) -> list[float]:
            assert run_again
            return self._weighted(await run_again(generation, min(count, len(self.rows))))

        nodes, again = self._contenders(among), weighted if run_again else None
        if self.seeks_cost:
            lowest = self.nodes[0].validation - slack(self.settings)
            return await choose_cheapest(nodes, again, lowest)
        return await choose_winner(nodes, again, may_stop_early=not self.began_in_format_1)

    async def test(self, best: int, measure: MeasureBoth) -> tuple[list[Result], list[Result]]:
        """Return generation 0's and the winner's results for the verdict."""
        return await measure(None)

    def tested(self, stored: Sequence[Result], rows: Rows) -> int:
        """Return how many test tasks a verdict covers, given the results that one side has."""
        return len(rows["test"])

    def verdict(
        self, rows: Rows, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Verdict:
        """Raises TooManyUnscored."""
        settings = self.settings
        return verdict_of(rows, baseline, best, comparison, settings.cost_margin, settings.bounds)

    def _history(self, finished: Iterable[int], begun: int) -> History:
        children = Counter(g.parent or 0 for g in self.generations[1:begun])
        return History([self.nodes[number] for number in finished], children)

    def _contenders(self, among: Iterable[int] | None) -> list[SearchNode]:
        finished = [self.nodes[number] for number in sorted(among or self.nodes)]
        return contenders(finished, self.settings.max_cost_ratio)

    def _weighted(self, results: list[Result]) -> list[float]:
        """Return each task's score, times its weight.

        A task that an agent could not be scored on is neither its gain nor its loss: it takes
        generation 0's score there. One that generation 0 has no score for counts for nobody.
        """
        tasks, weighted = scores.by_task(results), []
        for position, score in tasks.items():
            baseline = (self._baseline or tasks)[position]
            if baseline is None:
                weighted.append(0.0)
            else:
                weighted.append((baseline if score is None else score) * self._weights[position])
        return weighted
