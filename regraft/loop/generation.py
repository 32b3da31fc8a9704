"""One generation, from the choice of its parent to its score.

Each step stores its outcome before the next begins, and is skipped if that is there already.
That is all there is to resuming.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from regraft.archive.directory import RunDirectory
from regraft.errors import OutOfBudget, TooManyUnscored
from regraft.evaluation.evaluator import Evaluator
from regraft.evaluation.faults import describe_unscored
from regraft.execution.seeds import rng_for
from regraft.files.changes import changed_paths
from regraft.loop.briefing import briefer_for
from regraft.loop.measuring import Measurer
from regraft.loop.reserve import Reserve, TaskCost
from regraft.progress.formatting import some_of
from regraft.proposers.base import Proposal, ProposalRequest, Proposer
from regraft.records import Generation, Result, Status
from regraft.search.metric_verdict import Noise
from regraft.search.selection import policy_for
from regraft.search.state import SearchState
from regraft.workspace.edits import store_edit
from regraft.workspace.git import Objects
from regraft.workspace.patches import readable
from regraft.workspace.project import rules_for


class GenerationBuilder:
    def __init__(
        self,
        run: RunDirectory,
        search: SearchState,
        proposer: Proposer,
        evaluator: Evaluator,
        reserve: Reserve,
    ) -> None:
        self.store, self.settings, self.objects = run.store, run.settings, Objects(run.objects)
        self.search, self.reserve = search, reserve
        self.proposer, self.progress = proposer, evaluator.progress
        self.measurer = Measurer(run, search, evaluator)
        self.tree_of = self.measurer.tree_of
        self.rules = rules_for(self.tree_of(0), run.settings.project)
        self.briefer = briefer_for(run, evaluator, self.rules)
        self.policy = policy_for(
            run.settings.select, evaluator.launcher, self.progress, self.tree_of
        )
        self.abandoned: dict[int, OutOfBudget] = {}  # generations that a budget has left pending
        self.ended_by: str | None = None  # "patience" or "target"
        self._changed = asyncio.Condition()
        self._asking = asyncio.Lock()

    async def make_generation(self, number: int) -> None:
        """Generation 0 and a submitted child are archived already, so they are only evaluated."""
        if not (child := await self._pick_parent(number)):
            return
        if child.parent is not None:
            self.reserve.begin_child(number, child.parent)
        if not child.commit_id:
            known = self.search.generations[: self.search.known_to(number)]
            child, request = await self.request_for(child, known)
            self.progress.stage(number, f"edit of generation {child.parent}")
            child = await self.archive(child, await self.proposer.propose(request))
        if child.status == "pending" and not child.edited_outside:
            child = await self._unless_seen_before(child)
            if child.status == "pending" and self.settings.approve and number:
                child = await self._ask_the_user(child)
        if child.status == "pending":
            child = await self._evaluate(child)
        if self.search.ties_with_its_parent(child):
            child = await self._with_training_gain(child)
        await self._finish(child)

    async def abandon(self, number: int, because: OutOfBudget) -> None:
        """No new child is begun after this. Those under way finish, as far as the budget goes."""
        self.abandoned[number] = because
        self.reserve.finished(number)
        self.progress.leave(number)
        async with self._changed:
            self._changed.notify_all()

    async def _pick_parent(self, number: int) -> Generation | None:
        """Return None if the search has reached its target, or the end of its patience."""
        search = self.search
        is_new = number >= len(search.generations)
        async with self._changed:
            await self._changed.wait_for(
                lambda: self.abandoned or (is_new and self.ended_by) or self.may_begin(number)
            )
        if is_new and not self.abandoned and await self._has_ended_before(number):
            return None
        if self.abandoned and (is_new or not self.may_begin(number)):
            raise next(iter(self.abandoned.values()))
        if is_new:
            if cap := self.reserve.cap_against_another_child():
                raise OutOfBudget(cap, f"The {cap.replace('_', ' ')} cannot pay for another child.")
            rng = rng_for(self.settings.seed, number, "parent")
            parent = await self.policy.choose(search.history(number), rng)
            search.generations.append(Generation(number, parent))
            await self._save(search.generations[number])
        return search.generations[number]

    async def _has_ended_before(self, number: int) -> bool:
        if not self.ended_by and (reason := self.search.reason_to_end(number)):
            self.ended_by = reason
            async with self._changed:
                self._changed.notify_all()
        return self.ended_by is not None

    def may_begin(self, number: int) -> bool:
        """Say whether its turn has come.

        If a budget is short, it waits to see what others leave.
        """
        search, reserve = self.search, self.reserve
        known = all(n in search.nodes for n in range(search.known_to(number)))
        if number < len(search.generations):  # It was begun before a resume.
            return known and search.generations[number].parent in (None, *search.nodes)
        if not known or number > len(search.generations):
            return False
        return not (reserve.has_children_under_way and reserve.cap_against_another_child())

    async def request_for(
        self, child: Generation, known: Sequence[Generation]
    ) -> tuple[Generation, ProposalRequest]:
        """Run the parent on training rows. Return the child with those rows, and its briefing."""
        parent = child.parent or 0
        async with self.measurer.training() as training:
            if child.shown_rows == []:
                shown = await self.briefer.rows_to_show(parent, known, training)
                child = replace(child, shown_rows=shown)
            evidence = await self.briefer.evidence(child, self.tree_of(parent), known, training)
        return child, ProposalRequest(
            generation=child.id,
            tree=self.tree_of(parent),
            rules=self.rules,
            evidence=evidence,
            iterations_left=(self.settings.generations or 0) - child.id,
            seconds=self.reserve.seconds_for_an_edit(parent),
            directions=self.briefer.directions(child.id, known[0]),
        )

    async def archive(self, child: Generation, proposal: Proposal) -> Generation:
        parent = self.search.generations[child.parent or 0]
        assert parent.tree_id
        tree_id, problem = store_edit(self.objects, parent.tree_id, proposal.edit)
        commit_id = self.objects.commit(tree_id, parent.commit_id, f"Generation {child.id}\n")
        changed = changed_paths(self.tree_of(parent.id), self.measurer.read_tree(tree_id))
        child = replace(child, commit_id=commit_id, tree_id=tree_id, changed=changed)
        child = replace(child, hypothesis=proposal.hypothesis, tried_rows=list(proposal.tried_rows))
        self.store.save_edit_output(child.id, proposal.output)
        if problem:
            child = replace(child, status="invalid", reason=problem)
        elif why := proposal.stopped_because:
            status: Status = "pending" if changed else "failed"
            child = replace(child, status=status, reason=f"the meta agent stopped early: {why}")
        elif not changed:
            reason = "the patch is empty"
            if reverted := some_of(list(proposal.edit.reverted)):
                reason += f", since it changed only what is protected or not editable: {reverted}"
            child = replace(child, status="unchanged", reason=reason)
        return await self._save(child)

    async def _unless_seen_before(self, child: Generation) -> Generation:
        earlier = range(self.search.known_to(child.id), child.id)
        async with self._changed:
            await self._changed.wait_for(
                lambda: all(
                    self.search.generations[n].tree_id or n in self.abandoned for n in earlier
                )
            )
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
        return await self._save(replace(child, approved=True))

    async def _evaluate(self, child: Generation) -> Generation:
        self.progress.stage(child.id, "val")
        async with self.measurer.open(child.id, "val") as evaluation:
            if child.id and (fault := await evaluation.why_invalid()):
                return replace(child, status="invalid", reason=fault)

            async def measure(count: int) -> list[Result]:
                results = await evaluation.measure(count)
                self.reserve.may_win(child.id, results)
                return results

            first_look = self.search.first_look(child.id)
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
                scored = await self.search.validate(child, measure)
                if self.search.would_lead(scored) and (cap := self.reserve.cap_against_the_test()):
                    raise OutOfBudget(cap)
            except OutOfBudget as error:
                return self._over_budget(child, error)
        return scored

    async def _with_training_gain(self, child: Generation) -> Generation:
        """It may have fixed what validation does not hold. If no budget is left, the tie stands."""
        with contextlib.suppress(OutOfBudget):
            async with self.measurer.training() as training:
                return replace(child, training_gain=await training.gain_of(child))
        return child

    def _over_budget(self, child: Generation, error: OutOfBudget) -> Generation:
        """The search goes on without this child if it can. Otherwise a resume may finish it."""
        self.reserve.finished(child.id)
        if not (results := self.store.results(child.id, "val")):
            raise error
        each = TaskCost.of(results).mean.in_words(error.cap)
        needed = self.reserve.still_needed_for(results).in_words(error.cap)
        reason = (
            f"at {each} a task, validating and testing it would take about {needed} more, "
            "which the budget does not allow"
        )
        if child.id == self.settings.generations or self.reserve.cap_against_another_child():
            raise OutOfBudget(error.cap, f"Generation {child.id} cannot be finished: {reason}.")
        return replace(child, status="over_budget", reason=reason)

    async def _finish(self, child: Generation) -> None:
        self.store.save_generation(child)
        self.search.finish(child, self.store.results(child.id, "val"))
        self.reserve.finished(child.id)
        self.measurer.write_files(child)
        self.progress.finished(child)
        if not child.id and (noise := Noise.of(child, self.settings)):
            self.progress.say(noise.line())
        async with self._changed:
            self._changed.notify_all()

    async def _save(self, child: Generation) -> Generation:
        self.store.save_generation(child)
        self.search.generations[child.id] = child
        async with self._changed:
            self._changed.notify_all()
        return child
