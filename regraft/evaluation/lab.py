"""Everything that running an agent takes, gathered once for a whole command."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from regraft.archive.store import Store
from regraft.errors import Outage
from regraft.evaluation.domain import Domain
from regraft.gateway.gateway import Gateway
from regraft.gateway.request import Refusal
from regraft.gateway.step import Step
from regraft.progress import Progress
from regraft.records import Row, Split
from regraft.sandbox.base import Sandbox, SandboxDied, Spec
from regraft.sandbox.session import Handler, Job, Outcome, Session, open_session
from regraft.settings import Limits, Settings
from regraft.tree import Tree

T = TypeVar("T")
DEATHS_TO_BLAME = 2
FATAL = "brought its sandbox down"


@dataclass
class Lab:
    settings: Settings
    store: Store
    gateway: Gateway
    sandbox: Sandbox
    domains: dict[str, Domain]
    rows: dict[Split, list[Row]]
    progress: Progress
    owner: str
    hidden: tuple[Path, ...] = ()
    task_slots: asyncio.Semaphore = field(init=False)

    def __post_init__(self) -> None:
        self.task_slots = asyncio.Semaphore(self.settings.parallel_tasks)

    def session(
        self, workspace: Tree, given: Tree | None = None, *, writable: bool = False, jobs: int = 1
    ) -> AbstractAsyncContextManager[Session]:
        limits = self.settings.limits
        spec = Spec(
            self.owner,
            workspace,
            (given or {}) | self.gateway.services.certificates,
            writable,
            jobs,
            limits,
            self.hidden,
            more_to_come=True,
        )
        return open_session(self.sandbox, spec)

    async def run_alone(
        self, tree: Tree, make_job: Callable[[], Job], *, writable: bool = False
    ) -> Outcome:
        """In a sandbox of its own."""

        async def attempt() -> Outcome:
            async with self.session(tree, writable=writable) as session:
                return await session.run(make_job())

        return await self.unless_fatal(attempt) or Outcome(None, FATAL, "", 0.0)

    async def unless_fatal(self, attempt: Callable[[], Awaitable[T]]) -> T | None:
        """None if its sandbox dies again and again, though others start: the agent is to blame."""
        for _ in range(DEATHS_TO_BLAME):
            with suppress(SandboxDied):
                return await attempt()
        async with self.session({}):  # If no sandbox will start, this raises an outage.
            return None

    def note_blocked(self, outcome: Outcome) -> None:
        for host in outcome.blocked:
            self.gateway.services.note_blocked(host)

    @asynccontextmanager
    async def rooms(self) -> AsyncIterator["Rooms"]:
        async with AsyncExitStack() as stack:
            yield Rooms(self, stack)


class Rooms:
    """Read-only sandboxes by name, each started when first needed and again if it dies."""

    def __init__(self, lab: Lab, stack: AsyncExitStack) -> None:
        self.lab, self._stack = lab, stack
        self._sessions: dict[str, Session] = {}
        self._starting = asyncio.Lock()

    async def run(self, room: str, tree: Tree, make_job: Callable[[], Job]) -> Outcome:
        """If the sandbox dies, the job runs again alone, to see if it was the cause."""
        try:
            return await (await self._session(room, tree)).run(make_job())
        except SandboxDied:
            return await self.lab.run_alone(tree, make_job)

    async def _session(self, room: str, tree: Tree) -> Session:
        async with self._starting:
            if room in self._sessions and self._sessions[room].dead:
                await self._sessions.pop(room).close()
            if room not in self._sessions:
                starting = self.lab.session(tree, jobs=self.lab.settings.parallel_tasks)
                self._sessions[room] = await self._stack.enter_async_context(starting)
            return self._sessions[room]


class ScoringBench:
    """The domain.Bench for one attempt."""

    def __init__(self, rooms: Rooms, generation: int, step: str, allowance: int = 1) -> None:
        self._rooms, self._place, self._allowance = rooms, (generation, f"judge/{step}"), allowance
        self._judge: Step | None = None
        self.settings, self.owner = rooms.lab.settings, rooms.lab.owner

    async def ask_judge(self, request: dict[str, Any]) -> str:
        self._judge = self._judge or Step(
            self._rooms.lab.gateway,
            "judge",
            *self._place,
            0,
            shared=True,
            allowance=self._allowance,
        )
        try:
            reply = await self._judge.complete({**request, "model": self._judge.model.name})
        except Refusal as refusal:
            raise Outage(f"The judge could not be asked: {refusal}") from None
        return str(reply["message"]["content"] or "")

    async def run_apart(
        self,
        room: str,
        source: str,
        function: str,
        arguments: list[Any],
        timeout: float,
        handler: Handler | None = None,
    ) -> Outcome:
        order = {"source": source, "function": function, "arguments": arguments}
        handlers = {"OPENAI_API_KEY": handler} if handler else {}
        return await self._rooms.run(
            room, {}, lambda: Job("script", order, timeout, handlers=handlers)
        )

    def workshop(
        self, folders: tuple[str, ...], limits: Limits
    ) -> AbstractAsyncContextManager[Session]:
        lab = self._rooms.lab
        others = tuple(folder for folder in folders if folder != "/workspace")
        spec = Spec(lab.owner, {}, writable=True, limits=limits, hidden=lab.hidden, folders=others)
        return open_session(lab.sandbox, spec)
