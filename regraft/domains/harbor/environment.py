"""Start a Harbor task's environment, and wait until it is ready."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from regraft.domains.base import CommandAgent, ScoringContext
from regraft.domains.harbor.task import HarborTask, Healthcheck, Phase
from regraft.domains.harbor.visit import given_files
from regraft.sandbox.image_shell import Image, open_image_shell
from regraft.sandbox.session import Session
from regraft.sandbox.shell import Ran, SessionShell, Shell, ShellBroken
from regraft.settings.spec import Limits

IMAGE_DISK_MB = 10_240


@dataclass
class Environment:
    task: HarborTask
    limits: Limits
    shell: Shell
    session: Session | None  # a sandbox in the same place, through which models can be called

    async def run(
        self, phase: Phase, command: str, timeout: float, env: dict[str, str] | None = None
    ) -> Ran:
        variables = self.task.config.environment.env | phase.env | (env or {})
        return await self.shell.run(command, timeout, variables, phase.user)


@asynccontextmanager
async def open_environment(
    task: HarborTask, in_docker: bool, context: ScoringContext, agent: CommandAgent | None
) -> AsyncIterator[Environment]:
    """With an `agent`, it has that agent's files and packages too. Raises ShellBroken."""
    config, machine = task.config, task.config.environment
    limits, given = _limits(task, in_docker, context), given_files(agent) if agent else {}
    async with AsyncExitStack() as stack:
        if not in_docker and (layout := task.layout()):
            starting = context.task_sandbox(layout.folders, limits, given)
            session = await stack.enter_async_context(starting)
            shell = await stack.enter_async_context(SessionShell(layout.workdir).serving(session))
            await shell.put(layout.files)
            environment = Environment(task, limits, shell, session)
        else:
            image = Image(
                machine.docker_image,
                task.folder("environment"),
                machine.build_timeout_sec,
                machine.workdir,
                machine.cpus,
                network=any(task.network(p) is not False for p in (config.agent, config.verifier)),
            )
            guest = context.guest_with(given) if agent else None
            opening = open_image_shell(image, limits, context.owner, guest)
            environment = Environment(task, limits, *await stack.enter_async_context(opening))
            await environment.shell.set_network(task.network(config.agent) is not False)
        if (tried := await environment.shell.run("true", 60, {})).code:
            raise ShellBroken(f"it needs sh, bash and coreutils ({tried.output.strip()})")
        if machine.healthcheck:
            await _wait_until_healthy(environment, machine.healthcheck)
        yield environment


async def _wait_until_healthy(environment: Environment, check: Healthcheck) -> None:
    """As in Harbor, a failure counts only once the start period is over."""
    grace_ends, failures = time.monotonic() + check.start_period_sec, 0
    while True:
        is_early = time.monotonic() < grace_ends
        if not (ran := await environment.run(Phase(), check.command, check.timeout_sec)).code:
            return
        if not is_early and (failures := failures + 1) >= check.retries:
            said = ran.output.strip()[-300:] or f"exit code {ran.code}"
            raise ShellBroken(f"its healthcheck, `{check.command}`, keeps failing: {said}")
        await asyncio.sleep(check.start_interval_sec if is_early else check.interval_sec)


def _limits(task: HarborTask, in_docker: bool, context: ScoringContext) -> Limits:
    machine, limits = task.config.environment, context.settings.limits
    own = {
        "memory_mb": machine.memory_mb or limits.memory_mb,
        "disk_mb": machine.storage_mb or (IMAGE_DISK_MB if in_docker else limits.disk_mb),
    }
    return limits.model_copy(update=own)
