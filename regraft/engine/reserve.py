"""Hold back enough of each budget to evaluate every child that is begun, and to test a winner."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean, pstdev
from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.execution.clock import Elapsed
from regraft.gateway.budget import Amount, largest, total
from regraft.gateway.gateway import Gateway
from regraft.gateway.roles import JUDGE, META, TASK
from regraft.planning.estimate import shortest_edit, usual_edit
from regraft.records import Result, Split
from regraft.review.probes import CHECKS_TO_WIN, check_runs
from regraft.search.state import SearchState

STANDARD_ERRORS = 3  # by which tasks may turn out dearer than those that have been seen
MARGIN = 0.05  # at the least
WIDE_MARGIN, FEW_TASKS = 0.25, 10  # for time, for the judge, and when few tasks have been seen
# A child may cost more than its parent. This allows for ten times as much, up to a small share
# of the cap, since what is held back and not needed stays unspent.
GROWTH, GROWTH_SHARE = 9, 0.03
EDITS_AVERAGED = 5  # the latest
SPARE_SECONDS = 3  # to start sandboxes and write the report
# Pruning is taken to cost as much as validating so many children, up to a share of each budget.
CHILDREN_TO_PRUNE, SHARE_TO_PRUNE = 100, 0.15
SECONDS_TO_START_A_CHILD = 8  # at most, to archive it and check that both of its agents start


class TaskCost(NamedTuple):
    """What one generation's tasks have taken so far."""

    mean: Amount
    deviation: Amount
    seconds: float
    seen: int

    @classmethod
    def of(cls, results: Sequence[Result]) -> "TaskCost":
        columns = [r.cost or 0.0 for r in results], [float(r.tokens) for r in results]
        return cls(
            mean=Amount(*map(fmean, columns)),
            deviation=Amount(*map(pstdev, columns)),
            seconds=fmean(result.seconds for result in results),
            seen=len(results),
        )

    def likely_most(self, attempts: int) -> Amount:
        """Return the most that this many more tasks like them are likely to cost."""
        errors = self.deviation.times(STANDARD_ERRORS * math.sqrt(1 / self.seen + 1 / attempts))
        margin = self.mean.times(WIDE_MARGIN if self.seen < FEW_TASKS else MARGIN)
        return total(self.mean, largest(errors, margin)).times(attempts)


class Reserve:
    def __init__(
        self, run: RunDirectory, gateway: Gateway, search: SearchState, elapsed: Elapsed
    ) -> None:
        self.run, self.gateway, self.search, self._elapsed = run, gateway, search, elapsed
        self.budget = gateway.budget
        self.seconds = 0.0  # held back for the test
        self._editing: dict[int, TaskCost] = {}  # children not yet scored, at their parent's cost
        self._scoring: dict[int, TaskCost] = {}  # generations being scored, which may yet win
        self._finished: dict[int, TaskCost] = {}
        self._released, self._is_to_prune = False, run.spec.prune
        self._longest_input = max(len(row.input.encode()) for row in run.rows["test"])
        self._update()

    @property
    def has_children_under_way(self) -> bool:
        return bool(self._editing or self._scoring)

    def cap_against_another_child(self) -> str | None:
        """Name the cap, if any, that cannot pay for one more edit and its evaluation."""
        costs = [*self._editing.values(), self._cost_of(self.search.leader().id)]
        meta = self.gateway.models.get(META)  # An outside editor's command has none.
        edits = shortest_edit(meta) if meta else Amount()
        if meta and self.has_children_under_way:
            # Several edits that are all cut short would buy nothing.
            edits = self._usual_edit().times(len(costs))
        needed = total(self.budget.held_for_test, self._for_children(costs), edits)
        return self.budget.broken_by(needed)

    def still_needed_for(self, results: Sequence[Result]) -> Amount:
        """Return the cost of validating the child with these results to the end, and testing it."""
        attempts = max(self._planned("val") - len(results), 0) + self._planned("test")
        own = total(TaskCost.of(results).mean, self._judging).times(attempts)
        return total(own, self._amount(self._cost_of(0), "test"))

    def cap_against_the_test(self) -> str | None:
        """Return the name of the cap that cannot pay for testing every possible winner, if any."""
        return self.budget.broken_by(self._for_the_test())

    def seconds_left(self) -> float | None:
        """Return what is left of the time budget, if there is one."""
        allowed = self.run.spec.time_budget
        return allowed and allowed - self._elapsed()

    def seconds_for_an_edit(self, parent: int) -> float:
        if (left := self.seconds_left()) is None:
            return math.inf
        child = self._cost_of(parent)
        test = self._seconds_for_the_test([child, *self._possible_winners()])
        starting = min(SECONDS_TO_START_A_CHILD, max(SPARE_SECONDS, left / 5))
        later = self._seconds_to_review + self._seconds_to_prune() + test
        return left - self._seconds(child, "val") - starting - later

    def begin_pruning(self) -> None:
        """What was held back for it may now be spent."""
        self._is_to_prune = False
        self._update()

    def cap_against_weighing(self, winner: int, seconds: float) -> str | None:
        """Name the cap, if any, that cannot pay for one more variant, and for validating one."""
        if self.seconds_for_an_edit(winner) <= seconds:
            return "time_budget"
        validations = self._amount(self._cost_of(winner), "val").times(2)
        return self.budget.broken_by(total(self.budget.held_for_test, validations))

    def begin_child(self, child: int, parent: int) -> None:
        self._editing[child] = self._cost_of(parent)
        self._update()

    def may_win(self, generation: int, results: Sequence[Result]) -> None:
        self._editing.pop(generation, None)
        self._scoring[generation] = TaskCost.of(results)
        self._update()

    def finished(self, generation: int) -> None:
        self._editing.pop(generation, None)
        self._scoring.pop(generation, None)
        self._update()

    def release(self) -> None:
        self._released, self.seconds = True, 0.0
        self.budget.held_for_test = self.budget.held_for_children = Amount()

    def _update(self) -> None:
        if self._released or 0 not in self.search.nodes:
            return
        # The last call has to fit at its worst case, and not only at what it will cost.
        sizes = [size for role, size in self.gateway.sizes.items() if role in (TASK, JUDGE)]
        last_call = largest(*(size.room_for_one_call(self._longest_input) for size in sizes))
        self.budget.held_for_test = total(self._for_the_test(), last_call, self._for_pruning())
        self.budget.held_for_children = self._for_children(list(self._editing.values()))
        self.seconds = self._seconds_for_the_test(self._possible_winners())
        self.seconds += self._seconds_to_prune()

    def _for_pruning(self) -> Amount:
        if not self._is_to_prune:
            return Amount()
        each = self._amount(self._cost_of(self.search.leader().id), "val")
        wanted, most = each.times(CHILDREN_TO_PRUNE), self.budget.cap.times(SHARE_TO_PRUNE)
        return Amount(*map(min, wanted, most))

    def _seconds_to_prune(self) -> float:
        if not self._is_to_prune:
            return 0.0
        each = self._seconds(self._cost_of(0), "val") + self.run.store.note("check_seconds", 0.0)
        wanted: float = CHILDREN_TO_PRUNE * (each + 1) + self._seconds_to_review
        return min(wanted, SHARE_TO_PRUNE * (self.run.spec.time_budget or 0))

    def _usual_edit(self) -> Amount:
        """Return the mean of the edits that have been made, or an estimate until there is one."""
        made = [g.id for g in self.search.generations[1:] if g.commit_id][-EDITS_AVERAGED:]
        if not made:
            return usual_edit(self.run.spec, self.gateway.models[META])
        spent = [self.gateway.record.spent_on(generation, "meta") for generation in made]
        return total(*spent).times(1 / len(made))

    def _possible_winners(self) -> list[TaskCost]:
        """Apart from generation 0, which is tested in any case."""
        leader = self.search.leader().id
        costs = self._scoring | {leader: self._cost_of(leader)}
        return [cost for generation, cost in costs.items() if generation]

    def _for_the_test(self) -> Amount:
        winner = self._dearest_test(self._possible_winners())
        return total(self._amount(self._cost_of(0), "test"), winner)

    def _for_children(self, costs: list[TaskCost]) -> Amount:
        """Return the cost of validating these children, and of testing the dearest as winner."""
        validation = total(Amount(), *(self._amount(cost, "val") for cost in costs))
        test, held = self._dearest_test(costs), self._dearest_test(self._possible_winners())
        wanted = total(validation, test).times(GROWTH)
        growth = Amount(*map(min, wanted, self.budget.cap.times(GROWTH_SHARE)))
        return total(validation, largest(test, held), held.times(-1), growth)

    def _dearest_test(self, costs: list[TaskCost]) -> Amount:
        return largest(Amount(), *(self._amount(cost, "test") for cost in costs))

    def _seconds_for_the_test(self, winners: list[TaskCost]) -> float:
        slowest = max((self._seconds(cost, "test") for cost in winners), default=0.0)
        each: float = self.run.store.note("check_seconds", 0.0)
        pairs = self.search.sampling.checks_for(self._planned("test"))
        checks = each * check_runs(pairs, CHECKS_TO_WIN, each) * (1 + WIDE_MARGIN)
        spare = SPARE_SECONDS + (
            self._seconds_to_review if self.run.spec.branch or self.run.spec.prune else 0
        )
        return self._seconds(self._cost_of(0), "test") + slowest + checks + spare

    def _amount(self, cost: TaskCost, split: Split) -> Amount:
        attempts = self._planned(split)
        return total(cost.likely_most(attempts), self._judging.times(attempts * (1 + WIDE_MARGIN)))

    def _seconds(self, cost: TaskCost, split: Split) -> float:
        spec = self.run.spec
        at_once = min(spec.parallel_tasks, self.gateway.calls_at_once(TASK))
        rounds = math.ceil(self._planned(split) / at_once)
        slower_by: float = self.run.store.note(f"{split}_eval_slower_by", 1.0)
        return rounds * cost.seconds * slower_by * (1 + WIDE_MARGIN)

    @property
    def _seconds_to_review(self) -> float:
        longest: float = self.run.store.note("review_seconds", 0.0)
        return longest * (1 + WIDE_MARGIN)

    def _planned(self, split: Split) -> int:
        return self.search.sampling.planned(split, self.search.generations[0])

    @cached_property
    def _judging(self) -> Amount:
        """Return the cost of judging one task.

        It is first needed once generation 0 has been judged.
        """
        return self.gateway.record.mean_cost("judge/")

    def _cost_of(self, finished: int) -> TaskCost:
        if finished not in self._finished:
            self._finished[finished] = TaskCost.of(self.run.store.results(finished, "val"))
        return self._finished[finished]
