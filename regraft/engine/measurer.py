"""Run a run's archived generations on its rows, and keep their folders up to date."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import lru_cache

from regraft.archive.directory import RunDirectory
from regraft.engine.generation_files import GenerationFiles
from regraft.evaluation.evaluator import Evaluation
from regraft.evaluation.heritage import Heritage, heritage_of
from regraft.evaluation.sides import measure_together
from regraft.files.tree import Tree
from regraft.guest.startup import WATCHED_FILES
from regraft.records import Generation, Result, Split
from regraft.records.verdict import HoldoutTest
from regraft.runtime.parts import Runtime
from regraft.sampling.base import Sides
from regraft.search.state import MeasureBeside, SearchState
from regraft.search.training_rows import TrainingRows
from regraft.workspace.git import Objects


class Measurer:
    def __init__(self, run: RunDirectory, search: SearchState, runtime: Runtime) -> None:
        self.run, self.search, self.evaluator = run, search, runtime.evaluator
        self.progress, self.files = runtime.progress, GenerationFiles(run)
        self.read_tree = lru_cache(maxsize=4)(Objects(run.objects).read)
        # These generations' folders lag the database. A call can settle long after its task.
        self.stale = runtime.gateway.recorded_for
        self._busy: dict[tuple[int, Split], asyncio.Lock] = defaultdict(asyncio.Lock)

    def tree_of(self, generation: int) -> Tree:
        return self.read_tree(str(self.search.generations[generation].tree_id))

    def open(self, generation: int, split: Split) -> AbstractAsyncContextManager[Evaluation]:
        tree, rows = self.tree_of(generation), self.run.rows[split]
        parent, heritage = self.search.generations[generation].parent, Heritage()
        if split == "test":
            slower_by = self.run.store.note("test_eval_slower_by", 1.0)
            heritage = self.heritage_of([generation, 0], slower_by)
        elif parent is not None:
            heritage = self.heritage_of(
                [parent, 0] if self.search.generations[generation].is_pruned else [parent]
            )
        if not generation:  # Only the user's limit holds for the user's own code.
            heritage = heritage._replace(limit=None)
        return self.evaluator.open(tree, rows, split, generation, heritage=heritage)

    def heritage_of(self, forebears: Sequence[int], slower_by: float = 1.0) -> Heritage:
        return heritage_of(self.run.spec, self.run.store, forebears, slower_by)

    def open_for_a_trial(self, generation: int) -> AbstractAsyncContextManager[Evaluation]:
        """Its results are not stored."""
        tree, rows = self.tree_of(generation), self.run.rows["train"]
        return self.evaluator.open(tree, rows, "train", generation, is_trial=True)

    async def passes_the_check(self, generation: int, seed: int) -> bool:
        async with self.open_for_a_trial(generation) as evaluation:
            return not await evaluation.why_it_fails_the_check(seed)

    async def watch_calls(self, generation: int, paths: list[str]) -> str:
        """Return the output of one more attempt, in which the calls into these files are timed."""
        async with self.open_for_a_trial(generation) as evaluation:
            evaluation.variables = {WATCHED_FILES: ":".join(paths)}
            return (await evaluation.measure(1))[0].feedback or ""

    async def measure(
        self,
        generation: int,
        split: Split,
        count: int | None = None,
        *,
        attempt_set: int = 0,
        retry_unscored: bool = False,
    ) -> list[Result]:
        self.progress.stage(generation, "confirm" if attempt_set else split)
        async with self._busy[generation, split], self.open(generation, split) as evaluation:
            self.stale.add(generation)
            results = await evaluation.measure(
                count, attempt_set=attempt_set, retry_unscored=retry_unscored
            )
            if evaluation.ran_anything:
                self.write_files(self.search.generations[generation])
        self.progress.leave(generation)
        return results

    @asynccontextmanager
    async def controls(self) -> AsyncIterator[MeasureBeside]:
        """Yield a way to run the leader again, in turn with a child."""

        async def measure(generation: int, count: int, attempt_set: int) -> list[Result]:
            results = await (await opened(generation)).measure(count, attempt_set=attempt_set)
            self.progress.leave(generation)
            return results

        async with self._kept_open("val") as opened:
            yield measure

    @asynccontextmanager
    async def training(self) -> AsyncIterator[TrainingRows]:
        async def run_on(generation: int, positions: Sequence[int]) -> list[Result]:
            if not positions:
                return []
            async with self._busy[generation, "train"]:
                self.progress.stage(generation, "train")
                results = await (await opened(generation)).measure_at(positions)
                self.progress.leave(generation)
                return results

        async with self._kept_open("train") as opened:
            yield TrainingRows(self.run.spec, len(self.search.sampling.tasks("train")), run_on)

    @asynccontextmanager
    async def _kept_open(
        self, split: Split
    ) -> AsyncIterator[Callable[[int], Awaitable[Evaluation]]]:
        """Each generation is built once, and its sandboxes stay open from one use to the next."""
        evaluations: dict[int, Evaluation] = {}

        async def opened(generation: int) -> Evaluation:
            if generation not in evaluations:
                evaluations[generation] = await stack.enter_async_context(
                    self.open(generation, split)
                )
            self.stale.add(generation)
            return evaluations[generation]

        async with AsyncExitStack() as stack:
            yield opened
        for generation, evaluation in evaluations.items():
            if evaluation.ran_anything and generation in self.search.nodes:
                self.write_files(self.search.generations[generation])

    async def test(self, test: HoldoutTest, comparison: int) -> Sides:
        """Return generation 0's and the winner's results on the test split, made side by side."""
        async with AsyncExitStack() as stack:
            sides = []
            for generation in sorted({0, test.best}):
                self.progress.stage(generation, "test")
                self.stale.add(generation)
                sides.append(await stack.enter_async_context(self.open(generation, "test")))

            is_first_stage = True

            async def measure(count: int | None) -> Sides:
                """What an earlier try has stored counts too. Its gaps are tried once more."""
                nonlocal is_first_stage
                begun = [place + 1 for place, repeat in sides[0].done if repeat == test.attempt_set]
                positions = range(len(self.run.rows["test"]))[: count and max([count, *begun])]
                retry, is_first_stage = is_first_stage and not test.verdict, False
                both = await measure_together(sides, positions, test.attempt_set, retry)
                return both[0], both[-1]

            results = await self.search.sampling.test(test, comparison, measure)
        for side in sides:
            self.progress.leave(side.generation)
        return results

    def write_files(self, generation: Generation) -> None:
        self.stale.discard(generation.id)
        self.files.write(generation)

    def write_stale_files(self) -> None:
        for generation in self.search.generations:
            if generation.status == "pending" or generation.id in self.stale:
                self.write_files(generation)
