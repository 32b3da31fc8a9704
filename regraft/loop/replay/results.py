"""Check a run's scores, and the choices that followed from them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from regraft.evaluation import scores
from regraft.evaluation.exam import Exam, step_name
from regraft.evaluation.lab import Lab, ScoringBench
from regraft.gateway.gateway import NotRecorded
from regraft.loop.lineage import Lineage
from regraft.loop.replay.mismatch import Mismatch, same
from regraft.loop.selection import policy_for
from regraft.records import SPLITS, Generation, Result, Split
from regraft.seeds import rng_for
from regraft.together import together
from regraft.tree import Tree


class ResultCheck:
    def __init__(self, lab: Lab, tree_of: Callable[[int], Tree], rerun: bool) -> None:
        self.lab, self.store, self.tree_of, self.rerun = lab, lab.store, tree_of, rerun
        self.lineage, self.policy = Lineage(lab.settings, lab.rows["val"]), policy_for(lab, tree_of)
        self.counts: Counter[str] = Counter()

    async def check(self) -> None:
        for generation in self.store.generations():
            self.lab.progress.stage(generation.id, "replay")
            await self._check_parent(generation)
            for split in SPLITS:
                await self._check_split(generation.id, split)
            await self._check_verdict(generation)
            self.lab.progress.leave(generation.id)
            self.counts["generations"] += 1
        await self._check_headlines()

    async def _check_parent(self, child: Generation) -> None:
        if child.id:
            rng = rng_for(self.lab.settings.seed, child.id, "parent")
            chosen = await self.policy.choose(self.lineage.history(child.id), rng)
            same(f"Generation {child.id}", "the parent", child.parent, chosen)
        self.lineage.generations.append(child)

    async def _check_split(self, generation: int, split: Split) -> None:
        results, size = self.store.results(generation, split), self.lab.settings.parallel_tasks
        tree = self.tree_of(generation) if self.rerun and results else {}
        async with self.lab.rooms() as rooms:
            exam = Exam(rooms, generation, tree, split)
            for start in range(0, len(results), size):
                await together(self._check_result(exam, r) for r in results[start : start + size])

    async def _check_result(self, exam: Exam, result: Result) -> None:
        row, attempt = exam.rows[result.position], (result.position, result.repeat)
        where = f"Generation {exam.generation}, {exam.split} row {row.id}"
        bench = ScoringBench(exam.rooms, exam.generation, step_name(exam.split, *attempt))
        try:
            prediction = None if result.error else result.prediction
            if not (grade := await self.lab.domains[row.domain].grade(row, prediction, bench)):
                self.counts["taken_on_trust"] += 1
                return
            same(where, "the score", result.score, grade.score)
            if self.rerun:
                again = await exam.attempt(*attempt)
                same(where, "the prediction", result.prediction, again.prediction)
        except NotRecorded:
            if not result.error:  # A task that ran out of time has calls with no reply.
                raise Mismatch(where, "it makes a call that is not in the record") from None
        self.counts["predictions"] += 1

    async def _check_verdict(self, child: Generation) -> None:
        where, results = f"Generation {child.id}", self.store.results(child.id, "val")
        if child.status in ("evaluated", "raced_out"):
            blank = replace(child, facts={k: v for k, v in child.facts.items() if k == "approved"})
            judged = await self.lineage.validate(blank, partial(self._stored, child.id))
            same(where, "the record", asdict(child), asdict(judged))
        elif child.status != "pending" and (results or child.val is not None):
            raise Mismatch(where, f"it is {child.status}, and yet it has scores")
        if child.status == "unchanged" and self.store.first_with_tree(child.tree_id) == child.id:
            raise Mismatch(where, "it is marked unchanged, but its tree is new")
        if child.status != "pending":
            self.lineage.finish(child, results)

    async def _check_headlines(self) -> None:
        looks = self.store.looks()
        for look in looks:
            again = partial(self._stored, again=True) if look.confirmed else None
            winner = await self.lineage.winner(again, look.searched)
            same("The winner", "the generation", look.best, winner)
            if look.test:
                pair = [await self._stored(n, split="test") for n in (0, look.best)]
                headline = scores.headline(self.lab.rows["test"], *pair)
                same("The headline", "the result", look.test, headline)
        tested = {g.id for g in self.lineage.generations if self.store.results(g.id, "test")}
        if unreported := tested - {0, *(look.best for look in looks)}:
            raise Mismatch(f"Generation {min(unreported)}", "it has test scores, but never won")
        covered = looks and looks[-1].test and looks[-1].searched == sorted(self.lineage.nodes)
        if self.store.note("state") == "finished" and not covered:
            raise Mismatch("The headline", "it does not cover all the generations")

    async def _stored(
        self,
        generation: int,
        count: int | None = None,
        *,
        split: Split = "val",
        again: bool = False,
    ) -> list[Result]:
        """In place of Exam.measure."""
        count, repeats = count or len(self.lab.rows[split]), self.lab.settings.repeats
        results = self.store.results(generation, split)
        wanted = [r for r in results if r.position < count and (r.repeat >= repeats) == again]
        if len(wanted) != count * repeats:
            raise Mismatch(f"Generation {generation}", f"it lacks some of its {split} results")
        return wanted
