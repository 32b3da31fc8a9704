"""Where an audit does its work: small runs in a folder of their own, under one budget.

Each is named for all that decides its results, so asking again takes up what is there.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from regraft.archive.directory import RunDirectory, create_run, hold_run, read_run
from regraft.engine.run import Run
from regraft.engine.start import connect, tool_of
from regraft.errors import OutOfBudget
from regraft.evaluation.heritage import heritage_of
from regraft.evaluation.sides import measure_together
from regraft.execution.clock import Elapsed, from_now
from regraft.execution.seeds import derive_seed
from regraft.experiments.members import digest, member_of, without_gain
from regraft.experiments.problems import Problem
from regraft.files.atomic import write_atomically
from regraft.files.tree import Tree
from regraft.gateway.record import Record
from regraft.gateway.roles import TASK
from regraft.progress import Progress
from regraft.records import Generation, Result, Usage
from regraft.runtime.parts import Runtime
from regraft.settings.spec import RunSpec
from regraft.stats.groups import Member
from regraft.workspace.git import Objects
from regraft.workspace.improver import lent_to
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED

T = TypeVar("T")
Results = dict[int, list[Result]]  # on the test, by generation
AS_SAMPLES = {
    "edits_are_samples": True,
    "freeze_meta": True,
    "select": "best",
    "approve": False,
    "manual": False,
    **dict.fromkeys(("patience", "target", "time_budget")),
}


class Caps(NamedTuple):
    budget: float | None = None
    token_budget: int | None = None
    time_budget: float | None = None  # of this command


class Sample(NamedTuple):
    """One edit of generation 0. It gains only if a search would have kept it."""

    child: Generation
    member: Member
    is_kept: bool
    is_the_best: bool  # of its batch, on validation


class Batch(NamedTuple):
    """Independent edits of a problem's generation 0. The improvers, portable ones, take turns."""

    problem: Problem
    improvers: Sequence[Tree]
    edits: int
    repetition: int = 0

    @property
    def name(self) -> str:
        code = [sorted((path, file.id) for path, file in tree.items()) for tree in self.improvers]
        return f"edits-{digest(self.problem.fingerprint, code, self.repetition)}"


@dataclass
class Laboratory:
    folder: Path
    caps: Caps
    progress: Progress
    names: list[str]  # of the runs that count against the caps
    elapsed: Elapsed = field(default_factory=from_now)

    def spent(self, without: str = "") -> Usage:
        total = Usage()
        for name in self.names:
            if name != without and (self.folder / name / "run.yaml").is_file():
                with read_run(self.folder / name) as run:
                    total = total.plus(Record(run.store.db).spent())
        return total

    def count_as_asked(self, question: str) -> int:
        """Return its place among the different questions that have been answered here."""
        file = self.folder / "asked.json"
        asked = json.loads(file.read_text()) if file.is_file() else []
        write_atomically(
            file, json.dumps(asked := list(dict.fromkeys([*asked, question]))).encode()
        )
        return asked.index(question) + 1

    def edits(self, batch: Batch, first: list[Result] | None = None) -> list[Sample]:
        """`first` are generation 0's test results, if those of another moment will do."""
        problem, improvers = batch.problem, [_as_code(batch.problem, i) for i in batch.improvers]
        seed = derive_seed(problem.spec.seed, batch.name)
        with self._opened(batch.name, problem, seed, batch.edits) as directory:
            runtime = connect(directory, problem.sandbox, self.progress)
            runtime.tool = tool_of(directory, runtime)
            run = Run(directory, runtime, from_now(), lambda n: improvers[(n - 1) % len(improvers)])

            async def work() -> list[Sample]:
                await run.make_samples(runtime.proposer(directory.spec))
                return await _tested(run, runtime, batch.edits, first)

            return run.do(lambda: self._in_time(work))

    def measure(
        self,
        name: str,
        problem: Problem,
        work: Callable[[Runtime, RunDirectory], Awaitable[T]],
    ) -> T:
        """Do work that needs no editor."""
        with self._opened(name, problem, derive_seed(problem.spec.seed, name), 0) as directory:
            runtime = connect(directory, problem.sandbox, self.progress, [TASK])
            return runtime.run(lambda: self._in_time(lambda: work(runtime, directory)))

    @contextmanager
    def _opened(self, name: str, problem: Problem, seed: int, edits: int) -> Iterator[RunDirectory]:
        path, spec = self.folder / name, self._within_the_caps(problem.spec, name)
        spec = spec.changed(**AS_SAMPLES, seed=seed, generations=edits)
        is_begun = (path / "run.yaml").is_file()
        with hold_run(path) if is_begun else create_run(path, spec, problem.fill) as directory:
            made = len(directory.store.generations()) - 1
            directory.spec = spec.changed(generations=max(edits, made))
            yield directory

    def _within_the_caps(self, spec: RunSpec, name: str) -> RunSpec:
        others, (dollars, tokens, _) = self.spent(without=name), self.caps
        left = {
            "budget": dollars and dollars - (others.cost or 0),
            "token_budget": tokens and tokens - others.tokens,
        }
        for cap, amount in left.items():
            if amount is not None and amount <= 0:
                raise OutOfBudget(cap)
        return spec.changed(**left)

    async def _in_time(self, work: Callable[[], Awaitable[T]]) -> T:
        allowed = self.caps.time_budget
        try:
            async with asyncio.timeout(allowed and allowed - self.elapsed()) as limit:
                return await work()
        except TimeoutError:
            if limit.expired():
                raise OutOfBudget("time_budget") from None
            raise


async def on_the_test(
    runtime: Runtime,
    run: RunDirectory,
    trees: Mapping[int, Tree],
    count: int,
    *,
    side_by_side: bool,
    attempt_set: int = 0,
) -> Results:
    """Where a number depends on the machine's state, the trees must be measured `side_by_side`."""
    rows, results = run.rows["test"], Results()
    for group in [list(trees)] if side_by_side else [[number] for number in trees]:
        async with AsyncExitStack() as stack:
            sides = []
            for number in group:
                runtime.progress.stage(number, "test")
                stack.callback(runtime.progress.leave, number)
                heritage = heritage_of(run.spec, run.store, [number])._replace(limit=None)
                opening = runtime.evaluator.open(
                    trees[number], rows, "test", number, heritage=heritage
                )
                sides.append(await stack.enter_async_context(opening))
            found = await measure_together(sides, range(len(rows))[:count], attempt_set, True)
        results |= dict(zip(group, found, strict=True))
    return results


async def _tested(
    run: Run, runtime: Runtime, count: int, first: list[Result] | None
) -> list[Sample]:
    search, directory = run.search, run.directory
    children, sampling = search.generations[1 : count + 1], search.sampling
    # An edit that repeats an earlier one was not measured again, and is worth the same.
    twins = {child.id: run.store.first_with_tree(child.tree_id) or 0 for child in children}
    twins |= {child.id: child.id for child in children if child.status != "unchanged"}
    kept = [each for each in children if search.is_to_be_challenged(each)]
    objects, tested = (
        Objects(directory.objects),
        [*([] if first else search.generations[:1]), *kept],
    )
    results = await on_the_test(
        runtime,
        directory,
        {each.id: objects.read(str(each.tree_id)) for each in tested},
        sampling.planned("test", search.generations[0]),
        side_by_side=not sampling.shares_rows,
    )
    before, best = first or results[0], await search.winner(None, range(count + 1))
    samples = []
    for child in children:
        after = results.get(twins[child.id] or -1)
        is_kept = bool(after and not any(result.gave_no_number for result in after))
        member = member_of(search.objective, directory.rows["test"], before, after or before)
        member = member if is_kept and member.before else without_gain(member)
        samples.append(Sample(child, member, is_kept, child.id == best))
    return samples


def _as_code(problem: Problem, improver: Tree) -> Tree:
    """It reads the problem's goal and directions from beside its own folder."""
    lent = lent_to(problem.tree, improver)
    return {path: file for path, file in lent.items() if matches(path, [BORROWED, "domains"])}
