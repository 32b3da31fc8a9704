"""Give an archived generation its status and its validation score."""

import asyncio
import contextlib
from dataclasses import replace

from regraft.archive.store import Store
from regraft.engine.challenger import Challenger
from regraft.engine.measurer import Measurer
from regraft.engine.reserve import Reserve, TaskCost
from regraft.engine.turns import Turns
from regraft.errors import OutOfBudget, TooManyUnscored
from regraft.records import Generation, Result
from regraft.search.state import SearchState
from regraft.stats.faults import describe_unscored
from regraft.workspace.patches import readable

JUDGED_LATER = "it changed only the meta agent, which is judged by the edits that it makes"


class Validator:
    def __init__(
        self,
        store: Store,
        search: SearchState,
        reserve: Reserve,
        measurer: Measurer,
        challenger: Challenger,
        turns: Turns,
    ) -> None:
        self.search, self.reserve, self.challenger = search, reserve, challenger
        self.store, self.measurer, self.turns = store, measurer, turns
        self.spec, self.progress = search.spec, measurer.progress
        self._asking = asyncio.Lock()

    async def judge(self, child: Generation) -> Generation:
        if child.status == "pending" and not child.is_submitted:
            child = await self._unless_seen_before(child)
            if child.status == "pending" and self.spec.approve and child.id:
                child = await self._ask_the_user(child)
        if child.status == "pending":
            child = await self._evaluate(child)
        if self.search.ties_with_its_parent(child):
            child = await self._with_training_gain(child)
        if self.search.is_to_be_challenged(child):
            child = await self.challenger.challenge(child)
        return child

    async def _unless_seen_before(self, child: Generation) -> Generation:
        await self.turns.wait_for_earlier_edits(child.id)
        if (first := self.store.first_with_tree(child.tree_id)) != child.id:
            return replace(child, status="unchanged", reason=f"the same tree as generation {first}")
        return child

    async def _ask_the_user(self, child: Generation) -> Generation:
        if child.approved:
            return child
        patch = readable(self.measurer.files.patch(child))
        async with self._asking:
            self.progress.say(f"\n{patch}")
            if not await self.progress.confirm(f"Evaluate generation {child.id}?"):
                return replace(child, status="rejected", reason="you said no")
        return await self.turns.save(replace(child, approved=True))

    async def _evaluate(self, child: Generation) -> Generation:
        self.progress.stage(child.id, "val")
        async with (
            self.measurer.open(child.id, "val") as evaluation,
            self.measurer.controls() as beside,
        ):
            if child.id and (fault := await evaluation.why_invalid()):
                return replace(child, status="invalid", reason=fault)
            if self.search.is_only_a_self_edit(child):
                return replace(child, status="self_edit", reason=JUDGED_LATER)

            async def measure(count: int) -> list[Result]:
                results = await evaluation.measure(count)
                self.reserve.may_win(child.id, results)
                return results

            first_look = self.search.sampling.first_look(child.id)
            if child.id == 0:
                await evaluation.measure(first_look, retry_unscored=True)
                if (scored := await self.search.validate(child, measure)).status == "unscored":
                    results = self.store.results(0, "val")
                    raise TooManyUnscored(describe_unscored(evaluation.rows, results, "validation"))
                return scored
            try:
                # The first tasks tell its cost, before much is spent on a child that cannot win.
                first = await measure(first_look)
                if cap := self.reserve.budget.broken_by(self.reserve.still_needed_for(first)):
                    raise OutOfBudget(cap)
                scored = await self.search.validate(child, measure, beside)
                if self.search.would_lead(scored) and (cap := self.reserve.cap_against_the_test()):
                    raise OutOfBudget(cap)
            except OutOfBudget as error:
                return self._over_budget(child, error)
        return scored

    async def _with_training_gain(self, child: Generation) -> Generation:
        """It may have fixed what validation does not hold. If no budget is left, the tie stands."""
        with contextlib.suppress(*([] if self.spec.edits_are_samples else [OutOfBudget])):
            async with self.measurer.training() as training:
                return replace(child, training_gain=await training.gain_of(child))
        return child

    def _over_budget(self, child: Generation, error: OutOfBudget) -> Generation:
        """The search goes on without this child if it can. Otherwise a resume may finish it."""
        self.reserve.finished(child.id)
        if not (results := self.store.results(child.id, "val")) or self.spec.edits_are_samples:
            raise error
        each = TaskCost.of(results).mean.in_words(error.cap)
        needed = self.reserve.still_needed_for(results).in_words(error.cap)
        reason = (
            f"at {each} a task, validating and testing it would take about {needed} more, "
            "which the budget does not allow"
        )
        if child.id == self.spec.generations or self.reserve.cap_against_another_child():
            raise OutOfBudget(error.cap, f"Generation {child.id} cannot be finished: {reason}.")
        return replace(child, status="over_budget", reason=reason)
