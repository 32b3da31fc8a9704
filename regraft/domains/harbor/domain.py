"""Attempt a Harbor task: the agent works in its environment, and then its tests run there."""

import contextlib
import json
import re
import secrets
from functools import partial
from statistics import fmean
from typing import NamedTuple

from regraft.domains.base import CommandAgent, Domain, DomainSpec, Grade, ScoringContext, Solve
from regraft.domains.harbor import leftovers
from regraft.domains.harbor.environment import Environment, open_environment
from regraft.domains.harbor.shadows import (
    Shadowing,
    is_asked_for,
    local_modules,
    remove_shadows,
)
from regraft.domains.harbor.task import HarborTask
from regraft.domains.harbor.terminal import shell_handler, snapshot
from regraft.domains.harbor.visit import Visit
from regraft.files.tree import File, under
from regraft.records import Row
from regraft.sandbox.session import Outcome
from regraft.sandbox.shell import KILLED, Ran, ShellBroken
from regraft.stats.faults import ENVIRONMENT_GONE

REWARDS = b"/logs/verifier"
DEFAULT_TIMEOUT = 600  # seconds, as in Harbor
# Most verifiers write a reward of 0 when they fail to fetch their own tools.
LACKS_TOOLS = re.compile(
    r"/tests/\S+: line \d+: .*(command not found|No such file or directory)|"
    r"Could not resolve|Temporary failure|Failed to (fetch|download)|Network is unreachable|"
    r"Unable to locate package|No matching distribution"
)
MISSING_MODULE = re.compile(r"(?:No module named|Cannot find module) '?(\w[\w.-]*)'?")


class Verification(NamedTuple):
    grade: Grade
    doubt: str | None = None  # why the verifier may not have run properly


class HarborDomain(Domain):
    is_reviewed = True

    def __init__(self, spec: DomainSpec) -> None:
        super().__init__(spec)
        self._needs_a_process: dict[str, bool] = {}  # by task

    def how_it_is_scored(self) -> str:
        return "Tests that you cannot see check what the agent did in its terminal."

    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        task = HarborTask.unpack(row.id, row.hidden)
        try:
            return await self._attempt(task, row, solve, context)
        except ShellBroken as broken:
            reason = f"The environment did not start: {broken}"
            return Outcome("", reason, "", 0.0), Grade(None, reason)

    async def _attempt(
        self, task: HarborTask, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        agent = context.command_agent
        async with self._environment(task, context, agent) as environment:
            shell, phase = environment.shell, task.config.agent
            run = partial(environment.run, phase)
            modules, shadowing = await local_modules(shell), Shadowing([], [])
            running = await leftovers.processes(shell)
            if agent and environment.session:
                has_network = task.name in self.spec.in_docker and task.network(phase) is not False
                visit = Visit(agent, shell, run, has_network)
                outcome = await visit.make(row.input, solve, environment.session, phase.timeout_sec)
            else:
                seen = {"environment": await snapshot(run, environment.limits.memory_mb)}
                handler = shell_handler(run, context.settings.task_tool_calls)
                outcome = await solve(row.inputs() | seen, handler, phase.timeout_sec)
            if broken := await self._end_leftovers(environment, running, row.input, context):
                return outcome._replace(error=outcome.error or broken), Grade(0.0)
            with contextlib.suppress(ShellBroken):  # The verifier will say so.
                shadowing = await remove_shadows(shell, modules, task.folder("tests"), row.input)
            verification = await self._verify(environment, row.input)
            if verification.doubt:
                # Did the agent break the verifier, or is it broken for anybody?
                if doubt := (await self._try_solution(task, row.input, context)).doubt:
                    return outcome, Grade(None, f"The verifier could not run: {doubt}")
                verification = await self._verify(environment, row.input)
        grade = verification.grade
        if shadowing.found:
            grade = Grade(grade.score, f"{shadowing.in_words()}\n{grade.feedback}", "shadowing")
        return outcome._replace(error=outcome.error or verification.doubt), grade

    async def _end_leftovers(
        self, environment: Environment, earlier: set[str], instruction: str, context: ScoringContext
    ) -> str | None:
        """Return what went wrong. They stay if the task's own solution fails without its own."""
        task, left = environment.task, set[str]()
        with contextlib.suppress(ShellBroken):  # The verifier will say so.
            left = await leftovers.processes(environment.shell) - earlier
        if left and task.name not in self._needs_a_process:
            alone = await self._try_solution(task, instruction, context, ends_its_processes=True)
            self._needs_a_process[task.name] = alone.grade.score != 1
        try:
            if left and not self._needs_a_process[task.name]:
                await leftovers.end_all_but(environment.shell, earlier)
        except ShellBroken as broken:
            return f"{ENVIRONMENT_GONE}: {broken}"
        return None

    async def grade_reference(self, row: Row, context: ScoringContext) -> Grade | None:
        task = HarborTask.unpack(row.id, row.hidden)
        try:
            verification = await self._try_solution(task, row.input, context)
        except ShellBroken as broken:
            return Grade(None, f"The environment did not start: {broken}")
        if verification.doubt:
            return Grade(None, f"The verifier could not run: {verification.doubt}")
        return verification.grade if "solution/solve.sh" in task.files else None

    async def grade_doing_nothing(self, row: Row, context: ScoringContext) -> Grade | None:
        with contextlib.suppress(ShellBroken):  # Trying the solution shows that.
            async with self._environment(HarborTask.unpack(row.id, row.hidden), context) as place:
                return (await self._verify(place, row.input)).grade
        return None

    async def _try_solution(
        self,
        task: HarborTask,
        instruction: str,
        context: ScoringContext,
        *,
        ends_its_processes: bool = False,
    ) -> Verification:
        async with self._environment(task, context) as environment:
            solved = Ran(0, "")
            running = await leftovers.processes(environment.shell) if ends_its_processes else set()
            if "solution/solve.sh" in task.files:
                with contextlib.suppress(ShellBroken):  # The verifier will say so.
                    await environment.shell.put(under("solution", task.folder("solution")))
                    seconds = task.config.agent.timeout_sec or DEFAULT_TIMEOUT
                    phase = task.config.agent.model_copy(update={"env": task.config.solution.env})
                    solved = await environment.run(phase, "bash /solution/solve.sh", seconds)
                    if ends_its_processes:
                        await leftovers.end_all_but(environment.shell, running)
            verification = await self._verify(environment, instruction)
        if solved.code:
            said = f"solve.sh exits with {solved.code}: {solved.output.strip()[-300:]}"
            return verification._replace(grade=verification.grade._replace(feedback=said))
        return verification

    async def _verify(self, environment: Environment, instruction: str) -> Verification:
        """The tests arrive now, and write to a folder whose name the agent could not know."""
        task, shell = environment.task, environment.shell
        tests, phase = task.folder("tests"), task.config.verifier
        named = any(REWARDS in file.data for file in tests.values())
        folder = f"{REWARDS.decode()}-{secrets.token_hex(8)}" if named else REWARDS.decode()
        tests = {
            p: File(f.data.replace(REWARDS, folder.encode()), f.mode) for p, f in tests.items()
        }
        clear = "rm -rf /tests /logs/verifier* 2>/dev/null; mkdir -p /tests"
        try:
            await shell.run(f"{clear} {folder}; chmod 777 {folder}", 60, {}, "0")
            if (await shell.run(f"find /tests {folder} -mindepth 1", 60, {}, "0")).output:
                raise ShellBroken("/tests or /logs could not be emptied")
            await shell.put(under("tests", tests))
            await shell.set_network(task.network(phase) is not False)
            ran = await environment.run(
                phase, "bash /tests/test.sh", phase.timeout_sec or DEFAULT_TIMEOUT
            )
            written = await shell.run(
                f"cd {folder} && (cat reward.json || cat reward.txt) 2>/dev/null", 60, {}, "0"
            )
        except ShellBroken as broken:
            return Verification(Grade(0.0), f"{ENVIRONMENT_GONE}: {broken}")
        output = ran.output.replace(folder, REWARDS.decode())[-3000:]
        if written.code or ran.code == KILLED:
            fault = "was killed" if ran.code == KILLED else "wrote no reward"
            return Verification(Grade(0.0, output), f"the verifier {fault}: {output[-300:]}")
        if (score := self._scaled(written.output)) is None:
            low, high = self.spec.score_range
            return Verification(
                Grade(0.0, output),
                f"the verifier wrote the reward {written.output.strip()[:80]!r}. It must be from "
                f"{low:g} to {high:g}, or within a score_range set in domain.yaml",
            )
        lacking = None if score else _what_is_lacking(ran.output, instruction)
        return Verification(Grade(score, output), lacking and f"the verifier said: {lacking}")

    def _scaled(self, written: str) -> float | None:
        """Of several rewards, take the one called "reward", or else their mean."""
        low, high = self.spec.score_range
        try:
            parsed = (
                json.loads(written)
                if written.lstrip().startswith("{")
                else {"reward": float(written)}
            )
        except (ValueError, RecursionError):
            parsed = {}
        values = [parsed["reward"]] if "reward" in parsed else list(parsed.values())
        if not values or not all(type(v) in (int, float) and low <= v <= high for v in values):
            return None
        return (fmean(values) - low) / (high - low)

    def _environment(
        self, task: HarborTask, context: ScoringContext, agent: CommandAgent | None = None
    ) -> contextlib.AbstractAsyncContextManager[Environment]:
        return open_environment(task, task.name in self.spec.in_docker, context, agent)


def _what_is_lacking(output: str, instruction: str) -> str | None:
    """A module that the agent was asked to write is not the verifier's to lack."""
    modules = (m for m in MISSING_MODULE.finditer(output) if not is_asked_for(m[1], instruction))
    found = LACKS_TOOLS.search(output) or next(modules, None)
    return found[0] if found else None
