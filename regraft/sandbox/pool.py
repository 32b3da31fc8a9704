"""Start sandboxes for a command, keep some open for many jobs, and tell whose fault a death is."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from regraft.files.tree import Tree
from regraft.sandbox.base import Sandbox, SandboxDied, Spec
from regraft.sandbox.session import Job, Outcome, Session, open_session
from regraft.settings import Limits

T = TypeVar("T")
DEATHS_TO_BLAME = 2
FATAL = "brought its sandbox down"


@dataclass
class SandboxLauncher:
    """A back end, with what all the sandboxes of one command have in common."""

    sandbox: Sandbox
    owner: str  # names whatever is created, so that it can be found after a crash
    limits: Limits
    jobs_at_once: int  # in a pool's sandbox
    hidden: tuple[Path, ...] = ()
    given: Tree = field(default_factory=dict)  # files that every sandbox gets

    def session(
        self,
        workspace: Tree,
        given: Tree | None = None,
        *,
        writable: bool = False,
        jobs: int = 1,
        blobs: Tree | None = None,
    ) -> AbstractAsyncContextManager[Session]:
        spec = Spec(
            owner=self.owner,
            workspace=workspace,
            given=(given or {}) | self.given,
            writable=writable,
            jobs=jobs,
            limits=self.limits,
            hidden=self.hidden,
            blobs=blobs or {},
        )
        return open_session(self.sandbox, spec)

    def empty_session(
        self, folders: tuple[str, ...], limits: Limits
    ) -> AbstractAsyncContextManager[Session]:
        """Start a sandbox with no files, and with these folders to write in."""
        others = tuple(folder for folder in folders if folder != "/workspace")
        spec = Spec(
            self.owner, {}, writable=True, limits=limits, hidden=self.hidden, folders=others
        )
        return open_session(self.sandbox, spec)

    async def run_alone(
        self, tree: Tree, make_job: Callable[[], Job], *, writable: bool = False
    ) -> Outcome:
        """Run one job in a sandbox of its own."""

        async def attempt() -> Outcome:
            async with self.session(tree, writable=writable) as session:
                return await session.run(make_job())

        return await self.unless_fatal(attempt) or Outcome(None, FATAL, "", 0.0)

    async def unless_fatal(self, attempt: Callable[[], Awaitable[T]]) -> T | None:
        """Return None if the job's sandbox dies again and again, though others start: the agent is
        to blame.
        """
        for _ in range(DEATHS_TO_BLAME):
            with suppress(SandboxDied):
                return await attempt()
        async with self.session({}):  # If no sandbox will start, this raises an outage.
            return None

    @asynccontextmanager
    async def pool(self) -> AsyncIterator["SandboxPool"]:
        async with AsyncExitStack() as stack:
            yield SandboxPool(self, stack)


class SandboxPool:
    """Read-only sandboxes by name, each started when first needed and again if it dies."""

    def __init__(self, launcher: SandboxLauncher, stack: AsyncExitStack) -> None:
        self.launcher, self._stack = launcher, stack
        self._sessions: dict[str, Session] = {}
        self._starting = asyncio.Lock()

    async def run(self, name: str, tree: Tree, make_job: Callable[[], Job]) -> Outcome:
        """If the sandbox dies, the job runs again alone, to see if it was the cause."""
        try:
            return await (await self._session(name, tree)).run(make_job())
        except SandboxDied:
            return await self.launcher.run_alone(tree, make_job)

    async def _session(self, name: str, tree: Tree) -> Session:
        async with self._starting:
            if name in self._sessions and self._sessions[name].dead:
                await self._sessions.pop(name).close()
            if name not in self._sessions:
                starting = self.launcher.session(tree, jobs=self.launcher.jobs_at_once)
                self._sessions[name] = await self._stack.enter_async_context(starting)
            return self._sessions[name]
