"""One generation, from the choice of its parent to its score.

Each step stores its outcome before the next begins, and is skipped if that is there already.
That is all there is to resuming.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from regraft.archive.directory import RunDirectory
from regraft.errors import OutOfBudget
from regraft.evaluation.exam import open_exam
from regraft.evaluation.lab import Lab
from regraft.evaluation.racing import FIRST_LOOK
from regraft.loop.briefing import briefing
from regraft.loop.lineage import Lineage
from regraft.loop.reserve import Reserve
from regraft.loop.selection import policy_for
from regraft.loop.self_edit import Assignment, EditResult, self_edit
from regraft.loop.views import Views
from regraft.records import Generation, Result, Split, Status
from regraft.seeds import rng_for
from regraft.tree import Tree
from regraft.workspace.edits import changed_paths, store_edit
from regraft.workspace.git import Objects
from regraft.workspace.project import rules_for


class Breeder:
    def __init__(self, run: RunDirectory, lab: Lab, lineage: Lineage, reserve: Reserve) -> None:
        self.run, self.lab, self.lineage, self.reserve = run, lab, lineage, reserve
        self.settings, self.progress = lab.settings, lab.progress
        self.objects, self.views = Objects(run.objects), Views(run)
        self._read = lru_cache(maxsize=4)(self.objects.read)
        self.rules = rules_for(self.tree_of(0), lab.settings.project)
        self.policy = policy_for(lab, self.tree_of)
        self.stale: set[int] = set()  # finished generations whose folders lag the database
        self.abandoned: dict[int, OutOfBudget] = {}  # generations that a budget has left pending
        self._changed = asyncio.Condition()
        self._exams: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._asking = asyncio.Lock()

    async def make_generation(self, number: int) -> None:
        child = await self._pick_parent(number)
        if child.parent is not None:
            self.reserve.begin_child(number, child.parent)
        if not child.commit_id:
            assert child.parent is not None
            await self.measure(child.parent, "train", self.settings.trace_rows)
            child = await self._archive(child, await self._let_the_parent_edit_itself(child))
        if child.status == "pending":
            child = await self._unless_seen_before(child)
        if child.status == "pending" and self.settings.approve and number:
            child = await self._ask_the_user(child)
        if child.status == "pending":
            child = await self._evaluate(child)
        await self._finish(child)

    async def abandon(self, number: int, because: OutOfBudget) -> None:
        """No new child is begun after this. Those under way finish, as far as the budget goes."""
        self.abandoned[number] = because
        self.reserve.finished(number)
        self.progress.leave(number)
        async with self._changed:
            self._changed.notify_all()

    async def measure(
        self, generation: int, split: Split, count: int | None = None, *, again: bool = False
    ) -> list[Result]:
        self.progress.stage(generation, "confirm" if again else split)
        tree = self.tree_of(generation)
        async with (
            self._exams[generation, split],
            open_exam(self.lab, generation, tree, split) as exam,
        ):
            self.stale.add(generation)
            results = await exam.measure(count, again=again)
            if exam.ran_anything:
                self.views.write(self.lineage.generations[generation])
            self.stale.discard(generation)
        self.progress.leave(generation)
        return results

    async def _pick_parent(self, number: int) -> Generation:
        lineage = self.lineage
        async with self._changed:
            await self._changed.wait_for(lambda: self.abandoned or self._may_begin(number))
        if number >= len(lineage.generations):
            if self.abandoned:
                raise next(iter(self.abandoned.values()))
            if cap := self.reserve.cap_against_another_child():
                raise OutOfBudget(cap, f"The {cap.replace('_', ' ')} cannot pay for another child.")
            rng = rng_for(self.settings.seed, number, "parent")
            parent = await self.policy.choose(lineage.history(number), rng)
            lineage.generations.append(Generation(number, parent))
            await self._save(lineage.generations[number])
        return lineage.generations[number]

    def _may_begin(self, number: int) -> bool:
        """Whether its turn has come. If a budget is short, it waits to see what others leave."""
        lineage, reserve = self.lineage, self.reserve
        if number < len(lineage.generations):  # It was begun before a resume.
            return True
        known = all(n in lineage.nodes for n in range(lineage.known_to(number)))
        if not known or number > len(lineage.generations):
            return False
        return not (reserve.has_children_under_way and reserve.cap_against_another_child())

    async def _let_the_parent_edit_itself(self, child: Generation) -> EditResult:
        self.progress.stage(child.id, f"edit of generation {child.parent}")
        known = self.lineage.generations[: self.lineage.known_to(child.id)]
        parent = known[child.parent or 0]
        assignment = Assignment(
            child.id,
            self.tree_of(parent.id),
            self.rules,
            briefing(self.lab, self.objects, parent, known),
            iterations_left=(self.settings.generations or 0) - child.id,
            meta_agent=self.tree_of(0) if self.settings.freeze_meta else None,
            seconds=self.reserve.seconds_for_an_edit(parent.id),
        )
        return await self_edit(self.lab, assignment)

    async def _archive(self, child: Generation, result: EditResult) -> Generation:
        parent = self.lineage.generations[child.parent or 0]
        assert parent.tree_id
        tree_id, problem = store_edit(self.objects, parent.tree_id, result.edit)
        commit_id = self.objects.commit(tree_id, parent.commit_id, f"Generation {child.id}\n")
        changed = changed_paths(self.tree_of(parent.id), self._read(tree_id))
        child = replace(child, commit_id=commit_id, tree_id=tree_id, changed=changed)
        self.lab.store.save_edit_output(child.id, result.output)
        if problem:
            child = replace(child, status="invalid", reason=problem)
        elif why := result.stopped_because:
            status: Status = "pending" if changed else "failed"
            child = replace(child, status=status, reason=f"the meta agent stopped early: {why}")
        elif not changed:
            child = replace(child, status="unchanged", reason="the patch is empty")
        return await self._save(child)

    async def _unless_seen_before(self, child: Generation) -> Generation:
        earlier = range(self.lineage.known_to(child.id), child.id)
        async with self._changed:
            await self._changed.wait_for(
                lambda: all(
                    self.lineage.generations[n].tree_id or n in self.abandoned for n in earlier
                )
            )
        if (first := self.lab.store.first_with_tree(child.tree_id)) < child.id:
            return replace(child, status="unchanged", reason=f"the same tree as generation {first}")
        return child

    async def _ask_the_user(self, child: Generation) -> Generation:
        if child.facts.get("approved"):
            return child
        patch = self.views.patch(child).decode(errors="replace")
        async with self._asking:
            self.progress.say(f"\n{patch}")
            if not await self.progress.confirm(f"Evaluate generation {child.id}?"):
                return replace(child, status="rejected", reason="you said no")
        return await self._save(replace(child, facts={"approved": True}))

    async def _evaluate(self, child: Generation) -> Generation:
        self.progress.stage(child.id, "val")
        async with open_exam(self.lab, child.id, self.tree_of(child.id), "val") as exam:
            if child.id and (fault := await exam.why_invalid()):
                return replace(child, status="invalid", reason=fault)

            async def measure(count: int) -> list[Result]:
                results = await exam.measure(count)
                self.reserve.may_win(child.id, results)
                return results

            if child.id and self.settings.no_race:  # A race would show its cost this early too.
                await measure(FIRST_LOOK)
            child = await self.lineage.validate(child, measure)
        if self._would_lead(child) and (cap := self.reserve.cap_against_the_test()):
            raise OutOfBudget(cap)  # It stays pending, so that the run can still end in a verdict.
        return child

    def _would_lead(self, child: Generation) -> bool:
        is_scored_child = child.id > 0 and child.status == "evaluated"
        return is_scored_child and (child.val or 0) > self.lineage.leader().score

    async def _finish(self, child: Generation) -> None:
        self.lab.store.save_generation(child)
        self.lineage.finish(child, self.lab.store.results(child.id, "val"))
        self.reserve.finished(child.id)
        self.views.write(child)
        self.progress.finished(child)
        async with self._changed:
            self._changed.notify_all()

    async def _save(self, child: Generation) -> Generation:
        self.lab.store.save_generation(child)
        self.lineage.generations[child.id] = child
        async with self._changed:
            self._changed.notify_all()
        return child

    def tree_of(self, generation: int) -> Tree:
        return self._read(str(self.lineage.generations[generation].tree_id))
