"""Attempt a Harbor task: the agent works in its environment, and then its tests run there."""

import contextlib
import json
import re
import secrets
from collections.abc import AsyncIterator
from functools import partial
from statistics import fmean
from typing import NamedTuple

from regraft.evaluation.domain import DomainSpec, Grade, ScoringContext, Solve
from regraft.evaluation.faults import ENVIRONMENT_GONE
from regraft.evaluation.harbor.shadowing import (
    Shadowing,
    is_asked_for,
    local_modules,
    remove_shadows,
)
from regraft.evaluation.harbor.task import HarborTask, Phase
from regraft.evaluation.harbor.terminal import shell_handler, snapshot
from regraft.files.tree import File, under
from regraft.records import Row
from regraft.sandbox.image_shell import Image, open_image_shell
from regraft.sandbox.session import Outcome
from regraft.sandbox.shell import KILLED, Ran, SessionShell, Shell, ShellBroken
from regraft.settings import Limits

REWARDS = b"/logs/verifier"
DEFAULT_TIMEOUT = 600  # seconds, as in Harbor
IMAGE_DISK_MB = 10_240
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


class HarborDomain:
    def __init__(self, spec: DomainSpec) -> None:
        self.spec = spec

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
        async with self._environment(task, context) as shell:
            run = partial(self._run, task, shell, task.config.agent)
            inputs = row.inputs() | {
                "environment": await snapshot(run, self._limits(task, context).memory_mb)
            }
            modules, shadowing = await local_modules(shell), Shadowing([], [])
            handler = shell_handler(run, context.settings.task_tool_calls)
            outcome = await solve(inputs, handler, task.config.agent.timeout_sec)
            with contextlib.suppress(ShellBroken):  # The verifier will say so.
                shadowing = await remove_shadows(shell, modules, task.folder("tests"), row.input)
            verification = await self._verify(task, shell, row.input)
            if verification.doubt:
                # Did the agent break the verifier, or is it broken for anybody?
                if doubt := (await self._try_solution(task, row.input, context)).doubt:
                    return outcome, Grade(None, f"The verifier could not run: {doubt}")
                verification = await self._verify(task, shell, row.input)
        grade = verification.grade
        if shadowing.found:
            grade = Grade(grade.score, f"{shadowing.in_words()}\n{grade.feedback}", "shadowing")
        return outcome._replace(error=outcome.error or verification.doubt), grade

    async def grade(self, row: Row, prediction: str | None, context: ScoringContext) -> None:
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

    async def _try_solution(
        self, task: HarborTask, instruction: str, context: ScoringContext
    ) -> Verification:
        async with self._environment(task, context) as shell:
            if "solution/solve.sh" in task.files:
                with contextlib.suppress(ShellBroken):  # The verifier will say so.
                    await shell.put(under("solution", task.folder("solution")))
                    seconds = task.config.agent.timeout_sec or DEFAULT_TIMEOUT
                    phase = task.config.agent.model_copy(update={"env": task.config.solution.env})
                    await self._run(task, shell, phase, "bash /solution/solve.sh", seconds)
            return await self._verify(task, shell, instruction)

    async def _verify(self, task: HarborTask, shell: Shell, instruction: str) -> Verification:
        """The tests arrive now, and write to a folder whose name the agent could not know."""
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
            ran = await self._run(
                task, shell, phase, "bash /tests/test.sh", phase.timeout_sec or DEFAULT_TIMEOUT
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

    @contextlib.asynccontextmanager
    async def _environment(self, task: HarborTask, context: ScoringContext) -> AsyncIterator[Shell]:
        async with contextlib.AsyncExitStack() as stack:
            shell = await self._open_shell(task, context, stack)
            if (tried := await shell.run("true", 60, {})).code:
                raise ShellBroken(f"it needs sh, bash and coreutils ({tried.output.strip()})")
            yield shell

    async def _open_shell(
        self, task: HarborTask, context: ScoringContext, stack: contextlib.AsyncExitStack
    ) -> Shell:
        config, machine, limits = task.config, task.config.environment, self._limits(task, context)
        shell: Shell
        if task.name not in self.spec.in_docker and (layout := task.layout()):
            session = await stack.enter_async_context(context.task_sandbox(layout.folders, limits))
            shell = await stack.enter_async_context(SessionShell(layout.workdir).serving(session))
            await shell.put(layout.files)
            return shell
        image = Image(
            machine.docker_image,
            task.folder("environment"),
            machine.build_timeout_sec,
            machine.workdir,
            machine.cpus,
            network=any(task.network(p) is not False for p in (config.agent, config.verifier)),
        )
        shell = await stack.enter_async_context(open_image_shell(image, limits, context.owner))
        await shell.set_network(task.network(config.agent) is not False)
        return shell

    def _limits(self, task: HarborTask, context: ScoringContext) -> Limits:
        machine, limits = task.config.environment, context.settings.limits
        disk = IMAGE_DISK_MB if task.name in self.spec.in_docker else limits.disk_mb
        own = {
            "memory_mb": machine.memory_mb or limits.memory_mb,
            "disk_mb": machine.storage_mb or disk,
        }
        return limits.model_copy(update=own)

    @staticmethod
    async def _run(
        task: HarborTask, shell: Shell, phase: Phase, command: str, timeout: float
    ) -> Ran:
        return await shell.run(
            command, timeout, task.config.environment.env | phase.env, phase.user
        )


def _what_is_lacking(output: str, instruction: str) -> str | None:
    """A module that the agent was asked to write is not the verifier's to lack."""
    modules = (m for m in MISSING_MODULE.finditer(output) if not is_asked_for(m[1], instruction))
    found = LACKS_TOOLS.search(output) or next(modules, None)
    return found[0] if found else None
