"""Run one attempt's commands, each time in new sandboxes with a writable workspace."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from regraft.domains.base import TOO_LARGE, CommandsRun, Pipeline
from regraft.evaluation.builder import Built
from regraft.evaluation.command_files import FixedFiles, why_stale
from regraft.evaluation.heritage import Heritage, TimeLimit
from regraft.evaluation.jobs import as_step
from regraft.evaluation.outputs import CACHE, LARGEST_CACHE_MB, Outputs
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree, beneath, unsafe_path
from regraft.gateway.step import Step
from regraft.guest.crashes import crash_in
from regraft.guest.file_list import EXECUTABLE, FILE, SPECIAL, Entry
from regraft.guest.printed_numbers import Reading
from regraft.guest.workspace import Ages
from regraft.progress.figures import some_of
from regraft.records import Json, Split, Usage
from regraft.records.artifacts import MOST_KEPT_MB
from regraft.records.metric import MEMORY, SECONDS, Form
from regraft.review.seeds import LiteralSeeds
from regraft.sandbox.base import MB
from regraft.sandbox.pool import FATAL, SandboxLauncher
from regraft.sandbox.session import Job, Session
from regraft.workspace.patterns import matches

KEPT_OUTPUT = 6000  # characters
READING = TypeAdapter(Reading)
REPORTS_MB = 32
NOT_GIVEN = "The last command was not given"


@dataclass
class SharedRun:
    """One run of the commands that all the tasks of a split take their results from."""

    tasks: int
    timeout: float
    make_step: Callable[[], Step]
    made: tuple[CommandsRun, Step] | None = None


@dataclass
class CommandRunner:
    launcher: SandboxLauncher
    built: Built
    installed: Tree
    fixed: FixedFiles
    split: Split
    seed: int
    make_step: Callable[[], Step]
    shared: SharedRun
    kept_seeds: list[int] | None  # The other literal ones are varied. With None, all are kept.
    is_compiled_once: bool
    variables: Mapping[str, str]
    forms: Mapping[str, Form]
    save_forms: Callable[[dict[str, Form]], None] | None  # for generation 0 alone
    outputs: Outputs
    heritage: Heritage
    seeks_a_record: bool  # Then the grader gets only the kept files, and a test runs nothing else.
    step: Step = field(init=False)  # under which the commands' model calls were made
    _share: float = field(init=False, default=1.0)

    def __post_init__(self) -> None:
        self.step = self.make_step()

    def keep_forms(self, forms: dict[str, Form]) -> None:
        if self.save_forms and not self.forms:
            self.save_forms(forms)

    def keep_files(self, value: float, files: Tree) -> None:
        if files and self.outputs.store:
            self.outputs.store(value, files)

    def with_its_own_seeds(self, lines: list[str]) -> tuple[Tree, list[str]]:
        if self.kept_seeds is None:
            return self.built.tree, lines
        seeds = LiteralSeeds(self.built.tree, lines, is_compiled_once=self.is_compiled_once)
        return seeds.varied(self.seed, self.kept_seeds)

    @property
    def usage(self) -> Usage:
        calls, tokens, cost = self.step.usage
        share = self._share
        return Usage(round(calls * share), round(tokens * share), cost and cost * share)

    async def run(
        self,
        pipeline: Pipeline,
        timeout: float,
        *,
        numbers: Mapping[str, str | None] | None = None,
        variables: Mapping[str, str] | None = None,
        reports: tuple[str, ...] = (),
    ) -> CommandsRun:
        if self.built.error:
            return CommandsRun(self.built.error, "", 0.0)

        async def attempt() -> CommandsRun:
            self.step = self.make_step()  # A second try replays the first one's calls.
            given = {**self.variables, **(variables or {})}
            commands = _Commands(
                self, self.heritage.limit or TimeLimit(timeout), numbers or {}, given, reports
            )
            return await commands.run(pipeline)

        return await self.launcher.unless_fatal(attempt) or CommandsRun(f"it {FATAL}", "", 0.0)

    async def run_for_all_tasks(
        self, pipeline: Pipeline, variables: Mapping[str, str], reports: tuple[str, ...]
    ) -> CommandsRun:
        shared = self.shared
        if not shared.made:
            self.make_step = shared.make_step
            ran = await self.run(pipeline, shared.timeout, variables=variables, reports=reports)
            shared.made = ran, self.step
        (ran, self.step), self._share = shared.made, 1 / shared.tasks
        return ran._replace(seconds=ran.seconds * self._share)


class _Failed(Exception):
    """The attempt ends here, for this reason."""


@dataclass
class _Commands:
    """One pass through a pipeline."""

    runner: CommandRunner
    limit: TimeLimit
    wanted: Mapping[str, str | None]
    variables: Mapping[str, str]
    report_endings: tuple[str, ...]

    def __post_init__(self) -> None:
        self.output, self.seconds, self.memory = "", 0.0, 0.0
        self.crash = ""
        self.printed: dict[str, float] = {}
        self.readings: dict[str, Reading] = {}
        self.reports: Tree = {}
        self.benchmarks: dict[str, float] = {}
        self.written: list[str] = []
        self.kept: Tree = {}
        self.compiled: Tree = {}
        self.remark: str | None = None
        self.ages = self.runner.built.ages

    async def run(self, pipeline: Pipeline) -> CommandsRun:
        began, error = time.monotonic(), None
        fixed, (tree, lines) = self.runner.fixed, self.runner.with_its_own_seeds(pipeline.lines)
        outputs, solution = self.runner.outputs, self.runner.heritage.solution
        held_out = fixed.held_out if self.runner.split == "test" else {}
        try:
            if self.runner.seeks_a_record and self.runner.split == "test":
                tree = fixed.for_last_command(solution, self.runner.installed, False)
            elif earlier := lines[:-1]:
                given = beneath(held_out | solution, tree)
                tree = await self._run_earlier(earlier, given, pipeline.last_runs_editable_code)
            given = beneath(fixed.hidden | held_out, tree)
            await self._run_last(lines[-1], given, pipeline.allowed_exits)
            outputs.point_out(self.written)
            if outputs.setup and self.compiled:
                outputs.setup.keep_compiled(self.compiled)
        except _Failed as failure:
            error = str(failure)
        measured = {SECONDS: self.seconds}
        if MEMORY in self.wanted:
            measured[MEMORY] = self.memory / MB
        return CommandsRun(
            error=error,
            output=self._kept_output(),
            seconds=time.monotonic() - began,
            numbers=self.printed | measured,
            readings=self.readings,
            reports=self.reports,
            remark=self.remark,
            benchmarks=self.benchmarks,
            kept=self.kept,
        )

    def _kept_output(self) -> str:
        """Return its end, and a crash that came before that."""
        end = self.output[-KEPT_OUTPUT:].strip()
        return f"{self.crash}\n[…]\n{end}" if self.crash and not crash_in(end) else end

    async def _run_earlier(self, lines: list[str], tree: Tree, with_code: bool) -> Tree:
        """Return the files for the last command."""
        runner = self.runner
        async with runner.launcher.session(self._with_the_cache(tree), writable=True) as session:
            for line in lines:
                await self._run_one(session, line)
                self.ages = Ages()
            await self._take_outputs(session, tree)
            left = await self._files(session, ("",), runner.launcher.limits.tree_mb)
        if runner.seeks_a_record:
            left = {path: file for path, file in left.items() if matches(path, runner.outputs.keep)}
            if not (self.kept if runner.outputs.store else left):
                raise _Failed(
                    f"it left no {some_of(list(runner.outputs.keep))} of up to {MOST_KEPT_MB} MB, "
                    "and the grader gets only what --keep names"
                )
        given = runner.fixed.for_last_command(left, runner.installed, with_code)
        if problem := why_stale(left, given):
            raise _Failed(problem)
        self.ages = Ages(newer=(*runner.built.ages.newer, changed_paths(tree, left)))
        if lost := [p for p, file in left.items() if file not in (tree.get(p), given.get(p))]:
            self.remark = (
                f"{NOT_GIVEN} what the others wrote to these, since they are code, links or "
                f"generation 0's own: {some_of(lost)}. List an output that git tracks under "
                "`writable`."
            )
        return given

    async def _run_last(self, line: str, tree: Tree, allowed_exits: Sequence[int]) -> None:
        launcher, endings = self.runner.launcher, self.report_endings
        hidden = self.runner.fixed.data.hidden_mounts
        launcher = replace(launcher, mounts=(*launcher.mounts, *hidden))
        async with launcher.session(self._with_the_cache(tree), writable=True) as session:
            try:
                await self._run_one(session, line, allowed_exits)
            except _Failed:
                await self._take_reports(session, tree, endings)  # A failed test fails its command.
                raise
            await self._take_reports(session, tree, endings)
            if not self.runner.seeks_a_record:  # A grader's own files are no part of a solution.
                await self._take_outputs(session, tree)

    def _with_the_cache(self, tree: Tree) -> Tree:
        setup = self.runner.outputs.setup
        return beneath(tree, setup.compiled()) if setup else tree

    async def _take_outputs(self, session: Session, given: Tree) -> None:
        """No attempt fails over these. A file is written if it is new, or has another size."""
        if not (outputs := self.runner.outputs).needs_a_look:
            return
        with suppress(ValueError, TypeError):
            listed = [e for e in await session.list_files() if e[1] in (FILE, EXECUTABLE)]
            if unsafe_path(path for path, _, _ in listed) is not None:
                return
            sizes = {path: len(file.data) for path, file in given.items()}
            wanted = [entry for entry in listed if matches(entry[0], outputs.keep)]
            self.written += [e[0] for e in listed if e[2] != sizes.get(e[0]) or e in wanted]
            wanted = [e for e in wanted if e[0] not in self.runner.fixed.hidden]
            if (size := sum(abs(entry[2]) for entry in wanted) / MB) > MOST_KEPT_MB:
                outputs.point_out_the_size(size)
            elif outputs.store:
                self.kept = beneath(await _contents(session, wanted), self.kept)
            cached = [entry for entry in listed if matches(entry[0], [CACHE])]
            if outputs.fills_the_cache and sum(abs(e[2]) for e in cached) < LARGEST_CACHE_MB * MB:
                self.compiled = beneath(self.compiled, await _contents(session, cached))

    async def _take_reports(self, session: Session, tree: Tree, endings: tuple[str, ...]) -> None:
        if endings:
            found = await self._files(session, endings, REPORTS_MB)
            self.reports = {path: file for path, file in found.items() if tree.get(path) != file}

    async def _run_one(
        self, session: Session, line: str, allowed_exits: Sequence[int] = ()
    ) -> None:
        step, seed = self.runner.step, self.runner.seed
        printed = {name: way for name, way in self.wanted.items() if name not in (SECONDS, MEMORY)}
        caches = self.runner.outputs.variables(f"{session.root}/workspace")
        job = Job(
            "measure",
            {
                "line": line,
                "wanted": printed,
                "watch_memory": MEMORY in self.wanted,
                "ages": self.ages,
            },
            self.limit.seconds,
            code="/given",  # What measures the command must import nothing from the workspace.
            env={"REGRAFT_SEED": str(seed), **self.variables},
        )
        job = as_step(step, job)
        outcome = await session.run(replace(job, env=caches | job.env))
        self.output += outcome.output
        if outcome.error:
            raise _Failed(
                f"`{line}` {outcome.error}{self.limit.reason if outcome.timed_out else ''}"
            )
        try:
            report = outcome.value
            self.printed = {str(name): float(value) for name, value in report["others"].items()}
            self.readings = {n: READING.validate_python(report["readings"][n]) for n in printed}
            times: Json = next(iter(report["benchmarks"].values()), {})
            self.benchmarks = {str(name): float(seconds) for name, seconds in times.items()}
            self.seconds += float(report["seconds"])
            self.memory = max(self.memory, float(report["memory"]))
            self.crash = self.crash or str(report["crash"])[:KEPT_OUTPUT]
            code = int(report["code"])
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError):
            raise _Failed(f"`{line}` could not be measured") from None
        if code and code not in allowed_exits:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            raise _Failed(f"`{line}` {ending}")

    async def _files(self, session: Session, endings: tuple[str, ...], most_mb: int) -> Tree:
        given = self.runner.built.tree
        try:
            listed = await session.list_files(everything=True)
            entries = [e for e in listed if e[1] != SPECIAL and e[0].endswith(endings)]
            entries = [entry for entry in entries if not entry[0].startswith(f"{CACHE}/")]
            added = {p: abs(size) - len(given.get(p, File(b"")).data) for p, _, size in entries}
            if (size := sum(added.values())) > most_mb * MB:
                largest = max(added, key=added.__getitem__)
                raise ValueError(
                    f"they add {size // MB:,} MB, most of that in {largest}, "
                    f"{TOO_LARGE} {most_mb:,} MB"
                )
            if (bad := unsafe_path(path for path, _, _ in entries)) is not None:
                raise ValueError(f"{bad!r} is not a path in the tree")
            return await _contents(session, entries)
        except (ValueError, TypeError) as problem:
            raise _Failed(f"the files that it made could not be taken: {problem}") from None


async def _contents(session: Session, entries: list[Entry]) -> Tree:
    contents = await session.read_files(entries) if entries else []
    return {e[0]: File(data, e[1]) for e, data in zip(entries, contents, strict=True)}
