"""The state of a search, and its decisions. A live run and a replay share this code."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from regraft.records import Generation, Result, SearchNode
from regraft.records.review import Acceptance
from regraft.sampling.base import Field, Measure, Sampling
from regraft.search.improvers import Improvers
from regraft.search.lines import Lines, Move
from regraft.search.lookup import as_pruned
from regraft.search.policies import History
from regraft.settings.spec import RunSpec
from regraft.stats.scores import in_set

# It gives a generation's results on the first N validation rows, in a set of attempts.
MeasureBeside = Callable[[int, int, int], Awaitable[list[Result]]]
FIRST_CONTROL_SET = 2  # The sets before it are a generation's own, and its confirmation.
TIMES_OUT_OF_IDEAS = 3  # in a row, which end the search


class SearchState:
    def __init__(self, spec: RunSpec, sampling: Sampling, reopenings: Sequence[int] = ()) -> None:
        """`reopenings` are the first generations after each time that the search was extended."""
        self._reopenings = reopenings
        self.spec, self.sampling, self.objective = spec, sampling, sampling.objective
        self.generations: list[Generation] = []
        self.nodes: dict[int, SearchNode] = {}  # the finished ones

    def known_to(self, child: int) -> int:
        """Return how many generations a child may depend on. The others may still be running."""
        if child < len(self.generations) and (known := self.generations[child].submitted_after):
            return known
        if self.spec.edits_are_samples:
            return min(child, 1)
        return max(child - self.spec.parallel_children, 0) + 1 if child else 0

    def new_child(self, number: int, parent: int, may_have_a_turn: bool) -> Generation:
        """Return the child with the improver that is to make it."""
        move = Move(parent)
        if self.spec.leaves_plateaus and not self.spec.edits_are_samples:
            move = Lines(
                self._nodes_known_to(number), self.generations[:number], self._since(number)
            ).next(parent)
        held = self.generations[move.parent].held_improver
        child = Generation(number, **move._asdict(), improver=held, given_improver=held)
        if not self.spec.goes_by_record:
            return replace(child, improver=0) if self.spec.freeze_meta else child
        improvers = self.improvers(number)
        improver = improvers.next()
        child = replace(child, improver=improver, given_improver=improver)
        if not may_have_a_turn or not improvers.is_due_a_turn(improver):
            return child
        holder = self.generations[improver]  # Its parent has its task code, if it has no score.
        edited = Move(improver if holder.summary else holder.parent or 0)
        return replace(child, **edited._asdict(), is_own_turn=True)

    def improvers(self, child: int) -> Improvers:
        return Improvers(self._nodes_known_to(child), self.generations[:child])

    def history(self, child: int) -> History:
        return self._history(self._nodes_known_to(child), child)

    def whole_history(self) -> History:
        """An outside editor waits for no other, so it may build on any finished generation."""
        return self._history(self._finished(), len(self.generations))

    def leader(self) -> SearchNode:
        return self.objective.contenders(self._finished())[0]

    def reason_to_end(self, child: int) -> str | None:
        """Return the setting by which this child is not to be begun, if any."""
        spec, known = self.spec, range(self.known_to(child))
        leader, *others = self.objective.contenders(self._nodes_known_to(child))
        score = self.generations[leader.id].val or 0
        if spec.target is not None and self.objective.reaches(score, spec.target):
            return "target"
        edits = [
            each
            for each in self.generations[self._since(child) : len(known)]
            if not each.is_own_turn
        ]
        latest = [each.is_out_of_ideas for each in edits[-TIMES_OUT_OF_IDEAS:]]
        if sum(latest) == TIMES_OUT_OF_IDEAS:
            return "ideas"
        first = min(node.id for node in (leader, *others) if node.standing == leader.standing)
        return "patience" if spec.patience and known[-1] - first >= spec.patience else None

    def would_lead(self, child: Generation) -> bool:
        """It is held against those that it may depend on, so that timing changes nothing."""
        nodes = [*self._nodes_known_to(child.id), self.objective.node(child, self.nodes)]
        return self.objective.contenders(nodes)[0].id == child.id

    def is_only_a_self_edit(self, child: Generation) -> bool:
        """Its task score would say nothing new, so none is measured."""
        is_one = child.is_own_turn or (child.self_edit and not child.task_edit)
        return bool(is_one) and self.spec.goes_by_record

    def is_to_be_challenged(self, child: Generation) -> bool:
        is_scored = bool(child.id) and child.status == "evaluated"
        return is_scored and (child.is_pruned or self.would_lead(child))

    def ties_with_its_parent(self, child: Generation) -> bool:
        """Validation cannot tell the two apart, so training rows are worth a look."""
        if child.status not in ("evaluated", "suspect") or child.parent is None or child.is_pruned:
            return False
        is_tied = abs(self.nodes[child.parent].validation - (child.estimate or 0)) < 1e-9
        return is_tied and self.objective.settles_ties_by_training

    async def validate(
        self, child: Generation, measure: Measure, measure_beside: MeasureBeside | None = None
    ) -> Generation:
        """Return the child with its validation score, from as many rows as it lasted."""
        field = None
        if (known := self.generations[: self.known_to(child.id)]) and not child.is_pruned:
            leader = self.objective.contenders(self._nodes_known_to(child.id))[0]
            rival = self.objective.rival(self.nodes[0], leader)

            async def measure_rival(count: int) -> list[Result]:
                assert measure_beside
                return await measure_beside(rival.id, count, FIRST_CONTROL_SET + child.id)

            field = Field(known, rival, measure_rival)
        return await self.sampling.validate(child, measure, field)

    def finish(self, generation: Generation, results: list[Result]) -> None:
        self.generations[generation.id] = generation
        self.sampling.finish(generation, first := in_set(results, 0, self.spec.repeats))
        values = self.sampling.values(first)
        self.nodes[generation.id] = self.objective.node(generation, self.nodes, values)

    async def winner(
        self,
        run_again: Callable[[int, int], Awaitable[list[Result]]] | None,
        among: Iterable[int] | None = None,
        look: float = math.inf,
    ) -> int:
        """`run_again` gives a generation's second results on the first N validation rows."""

        async def values(generation: int, count: int) -> list[float]:
            assert run_again
            most = len(self.sampling.rows["val"])
            return self.sampling.values(await run_again(generation, min(count, most)))

        nodes = self._finished(among, lambda accepted: accepted.looks > look)
        searched = [node for node in nodes if not self.generations[node.id].is_pruned]
        best = await self.objective.winner(searched, values if run_again else None)
        finished = [self.generations[node.id] for node in nodes]
        return as_pruned(finished, best, self.objective.contenders(nodes))

    def _since(self, child: int) -> int:
        """Return the first generation whose editor's being out of ideas still counts."""
        return max([1, *(first for first in self._reopenings if first <= child)])

    def _history(self, finished: list[SearchNode], begun: int) -> History:
        children = Counter(g.parent or 0 for g in self.generations[1:begun] if not g.is_own_turn)
        return History(finished, children, parents_edit=not self.spec.goes_by_record)

    def _nodes_known_to(self, child: int) -> list[SearchNode]:
        known = range(self.known_to(child))
        return self._finished(known, lambda accepted: accepted.generations > child)

    def _finished(
        self,
        among: Iterable[int] | None = None,
        comes_later: Callable[[Acceptance], bool] = lambda _: False,
    ) -> list[SearchNode]:
        """Return them as they were at some moment: a child was suspect until it was accepted."""
        nodes = []
        for number in sorted(among or self.nodes):
            own, node = self.generations[number], self.nodes[number]
            was_suspect = own.objections and own.acceptance and comes_later(own.acceptance)
            nodes.append(node._replace(status="suspect") if was_suspect else node)
        return nodes
