"""Check a run's scores, and the choices that followed from them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from regraft.archive.directory import RunDirectory
from regraft.evaluation.evaluator import Evaluation, Evaluator
from regraft.execution.concurrency import gather_or_cancel
from regraft.execution.seeds import rng_for
from regraft.files.tree import Tree
from regraft.gateway.gateway import NotRecorded
from regraft.records import SPLITS, Generation, Result, Split
from regraft.results.replay.mismatch import Mismatch, same
from regraft.search.selection import policy_for
from regraft.search.state import SearchState
from regraft.search.verdict import verdict_of


class ResultCheck:
    def __init__(
        self, run: RunDirectory, evaluator: Evaluator, tree_of: Callable[[int], Tree], rerun: bool
    ) -> None:
        self.store, self.settings, self.rows = run.store, run.settings, run.rows
        self.evaluator, self.progress = evaluator, evaluator.progress
        self.tree_of, self.rerun = tree_of, rerun
        self.search = SearchState(run.settings, run.rows["val"])
        self.policy = policy_for(run.settings.select, evaluator.launcher, self.progress, tree_of)
        self.counts: Counter[str] = Counter()

    async def check(self) -> None:
        for generation in self.store.generations():
            self.progress.stage(generation.id, "replay")
            await self._check_parent(generation)
            for split in SPLITS:
                await self._check_split(generation.id, split)
            await self._check_status(generation)
            self.progress.leave(generation.id)
            self.counts["generations"] += 1
        await self._check_headlines()

    async def _check_parent(self, child: Generation) -> None:
        if child.id:
            rng = rng_for(self.settings.seed, child.id, "parent")
            chosen = await self.policy.choose(self.search.history(child.id), rng)
            same(f"Generation {child.id}", "the parent", child.parent, chosen)
        self.search.generations.append(child)

    async def _check_split(self, generation: int, split: Split) -> None:
        results, size = self.store.results(generation, split), self.settings.parallel_tasks
        tree = self.tree_of(generation) if self.rerun and results else {}
        async with self.evaluator.open(tree, self.rows[split], split, generation) as evaluation:
            for start in range(0, len(results), size):
                await gather_or_cancel(
                    self._check_result(evaluation, r) for r in results[start : start + size]
                )

    async def _check_result(self, evaluation: Evaluation, result: Result) -> None:
        row, attempt = evaluation.rows[result.position], (result.position, result.repeat)
        where = f"Generation {evaluation.generation}, {evaluation.split} row {row.id}"
        try:
            if not (grade := await evaluation.grade_again(result)):
                self.counts["taken_on_trust"] += 1
                return
            same(where, "the score", result.score, grade.score)
            if self.rerun:
                again = await evaluation.attempt(*attempt)
                same(where, "the prediction", result.prediction, again.prediction)
        except NotRecorded:
            if not result.error:  # A task that ran out of time has calls with no reply.
                raise Mismatch(where, "it makes a call that is not in the record") from None
        self.counts["predictions"] += 1

    async def _check_status(self, child: Generation) -> None:
        where, results = f"Generation {child.id}", self.store.results(child.id, "val")
        if child.status in ("evaluated", "raced_out"):
            blank = replace(child, summary=None, estimate=None)
            judged = await self.search.validate(blank, partial(self._stored, child.id))
            same(where, "the record", asdict(child), asdict(judged))
        elif child.val is not None or (results and child.status not in ("pending", "over_budget")):
            raise Mismatch(where, f"it is {child.status}, and yet it has scores")
        if child.status == "unchanged" and self.store.first_with_tree(child.tree_id) == child.id:
            raise Mismatch(where, "it is marked unchanged, but its tree is new")
        if child.status != "pending":
            self.search.finish(child, results)

    async def _check_headlines(self) -> None:
        tests = self.store.holdout_tests()
        for test in tests:
            again = partial(self._stored, again=True) if test.confirmed else None
            winner = await self.search.winner(again, test.searched)
            same("The winner", "the generation", test.best, winner)
            if test.verdict:
                pair = [await self._stored(n, split="test") for n in (0, test.best)]
                headline = verdict_of(self.rows["test"], *pair)
                same("The headline", "the result", test.verdict.as_json(), headline.as_json())
        tested = {g.id for g in self.search.generations if self.store.results(g.id, "test")}
        if unreported := tested - {0, *(test.best for test in tests)}:
            raise Mismatch(f"Generation {min(unreported)}", "it has test scores, but never won")
        covered = tests and tests[-1].verdict and tests[-1].searched == sorted(self.search.nodes)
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
        """Stand in for `Evaluation.measure`."""
        count, repeats = count or len(self.rows[split]), self.settings.repeats
        results = self.store.results(generation, split)
        wanted = [r for r in results if r.position < count and (r.repeat >= repeats) == again]
        if len(wanted) != count * repeats:
            raise Mismatch(f"Generation {generation}", f"it lacks some of its {split} results")
        return wanted
