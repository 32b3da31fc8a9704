"""Start sandboxes for a command, keep some open for many jobs, and tell whose fault a death is."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from regraft.files.mounts import Mount
from regraft.files.outside import Bind
from regraft.files.tree import Tree
from regraft.sandbox.base import Sandbox, SandboxDied, Spec
from regraft.sandbox.session import Job, Outcome, Session, open_session
from regraft.settings.spec import Limits

T = TypeVar("T")
DEATHS_TO_BLAME = 2
FATAL = "brought its sandbox down"


class Fittings(NamedTuple):
    """What a run's surroundings add to each of its sandboxes."""

    binds: tuple[Bind, ...] = ()
    given: Tree = {}
    links: Tree = {}  # in a workspace


@dataclass
class SandboxLauncher:
    """A back end, with what all the sandboxes of one command have in common."""

    sandbox: Sandbox
    owner: str  # names whatever is created, so that it can be found after a crash
    limits: Limits
    jobs_at_once: int  # in a pool's sandbox
    hidden: tuple[Path, ...] = ()
    given: Tree = field(default_factory=dict)  # files that every sandbox gets
    mounts: tuple[Mount, ...] = ()
    gpu: bool = False
    fittings: Callable[[], Fittings] = Fittings  # They are found only if some code has to run.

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
            given=(given or {}) | self.given | self.fittings().given,
            writable=writable,
            jobs=jobs,
            limits=self.limits,
            hidden=self.hidden,
            blobs=blobs or {},
            mounts=self.mounts,
            binds=self.fittings().binds,
            gpu=self.gpu,
        )
        return open_session(self.sandbox, spec)

    def empty_session(
        self, folders: tuple[str, ...], limits: Limits, given: Tree
    ) -> AbstractAsyncContextManager[Session]:
        """Start a sandbox with an empty workspace, and with these folders to write in."""
        others = tuple(folder for folder in folders if folder != "/workspace")
        spec = Spec(
            owner=self.owner,
            workspace={},
            given=given and given | self.given,
            writable=True,
            limits=limits,
            hidden=self.hidden,
            folders=others,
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
        """Return None if its sandbox keeps dying while others start, which is the agent's fault."""
        for _ in range(DEATHS_TO_BLAME):
            with suppress(SandboxDied):
                return await attempt()
        async with self.session({}):  # If no sandbox will start, this raises an outage.
            return None

    @asynccontextmanager
    async def pool(self) -> AsyncIterator["SandboxPool"]:
        async with AsyncExitStack() as stack:
            yield SandboxPool(self, stack)


@dataclass
class _Slot:
    """A place for one sandbox."""

    session: Session | None = None
    jobs: int = 0
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)


class SandboxPool:
    """Read-only sandboxes by name, each started when first needed and again if it dies.

    A name has up to one for each machine, so that a cluster shares the tasks of one evaluation.
    """

    def __init__(self, launcher: SandboxLauncher, stack: AsyncExitStack) -> None:
        self.launcher, self._stack = launcher, stack
        self._slots: dict[str, list[_Slot]] = defaultdict(list)

    async def run(self, name: str, tree: Tree, make_job: Callable[[], Job]) -> Outcome:
        """If the sandbox dies, the job runs again alone, to see if it was the cause."""
        slot = self._least_busy(self._slots[name])
        slot.jobs += 1
        try:
            return await (await self._session(slot, tree)).run(make_job())
        except SandboxDied:
            return await self.launcher.run_alone(tree, make_job)
        finally:
            slot.jobs -= 1

    def _least_busy(self, slots: list[_Slot]) -> _Slot:
        if all(slot.jobs for slot in slots) and len(slots) < self.launcher.sandbox.machines():
            slots.append(_Slot())
        return min(slots, key=lambda slot: slot.jobs)

    async def _session(self, slot: _Slot, tree: Tree) -> Session:
        async with slot.starting:
            if slot.session and slot.session.dead:
                await slot.session.close()
                slot.session = None
            if not slot.session:
                starting = self.launcher.session(tree, jobs=self.launcher.jobs_at_once)
                slot.session = await self._stack.enter_async_context(starting)
            return slot.session
