"""The runner's end of one live sandbox: run jobs in it, answer their calls, fetch its files."""

import asyncio
import contextlib
import itertools
import json
import math
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from regraft.errors import Outage
from regraft.execution.clock import Clock
from regraft.guest import wire
from regraft.guest.file_list import Entry
from regraft.records import Json
from regraft.sandbox.base import MB, Channel, Sandbox, SandboxDied, Spec

ANSWER_WITHIN = 60  # seconds, for a guest that has only its own work to do
# A job gets back the time that it waits for a processor. It may cause that wait itself, so the
# refund is at most this many times its limit.
MOST_REFUND = 4
TIMED_OUT = "timed out after"

# (path, request body) -> (HTTP status, content type, reply body)
Handler = Callable[[str, bytes], Awaitable[tuple[int, str, bytes]]]


class EndJob(Exception):
    """A handler raises this to have its job stopped, with this text as the job's error."""


@dataclass
class Job:
    entry: str  # a function in regraft/guest/entries.py
    arguments: Json
    timeout: float
    seed: int = 0
    code: str = "/workspace"  # where agent modules are imported from
    env: dict[str, str] = field(default_factory=dict)
    # The job finds a token in each of these variables, and its calls go to that handler.
    handlers: dict[str, Handler] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    # If set, the job is forked from a process that has imported the task agent. That import may
    # take this many seconds, which are charged to no job.
    import_timeout: float | None = None


class Outcome(NamedTuple):
    value: Any  # untrusted JSON
    error: str | None
    output: str  # the end of what it printed
    seconds: float
    blocked: tuple[str, ...] = ()  # hosts that it tried to reach, other than through the proxy
    why_not_forked: str | None = None  # It completes "its import ...".

    @property
    def timed_out(self) -> bool:
        return bool(self.error and self.error.startswith(TIMED_OUT))


class _Done(NamedTuple):
    error: str | None
    output: str
    body: bytes


@dataclass
class _Timing:
    """A job's time limit."""

    job: Job
    deadline: float = math.inf  # by its clock, once it has started
    refunded: float = 0.0

    @property
    def is_over(self) -> bool:
        return self.job.clock.elapsed >= self.deadline

    @property
    def reason(self) -> str:
        return f"{TIMED_OUT} {self.job.timeout:g} s"

    def refund(self, seconds: float) -> None:
        seconds = max(0.0, min(seconds, MOST_REFUND * self.job.timeout - self.refunded))
        self.job.clock.refund(seconds)
        self.refunded += seconds


class _Caller(NamedTuple):
    """Whom a token stands for."""

    job: int
    handler: Handler
    timing: _Timing


@contextlib.asynccontextmanager
async def open_session(sandbox: Sandbox, spec: Spec) -> AsyncIterator["Session"]:
    """A sandbox that dies while starting gets a second try, since its node may have been lost."""
    for is_last_try in (False, True):
        session = Session(await sandbox.start(spec), spec)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(session.close)
            try:
                await session.start()
            except Outage:
                if is_last_try:
                    raise
            else:
                yield session
                return


class Session:
    def __init__(self, channel: Channel, spec: Spec) -> None:
        self.root = channel.root
        self._channel, self._spec = channel, spec
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[_Done]] = {}
        self._starting: dict[int, asyncio.Future[str | None]] = {}
        self._callers: dict[str, _Caller] = {}  # by token
        self._timings: dict[int, _Timing] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self.dead = False

    async def start(self) -> None:
        spec, limits = self._spec, self._spec.limits
        sizes = {"memory": limits.memory_mb, "disk": limits.disk_mb, "output": limits.output_mb}
        setup = {
            "root": self.root,
            "writable": spec.writable,
            "writable_size": spec.writable_size,
            "gpu": spec.gpu,
            "total_memory": spec.total_memory,
            "total_processes": spec.total_processes,
            "limits": {name: mb * MB for name, mb in sizes.items()}
            | {"processes": limits.processes},
        }
        self._send(setup)
        try:
            async with asyncio.timeout(ANSWER_WITHIN):
                ready, _ = await wire.unpack(self._channel.reader, max_body=0)
        except (EOFError, ValueError, OSError) as error:
            said = (await self.close()).strip()[-500:] or "it gave no reason"
            raise Outage(f"The sandbox did not start: {said}\nRun `regraft doctor`.") from error
        self.private_tmp = bool(ready.get("private_tmp"))
        self._spawn(self._listen())

    async def close(self) -> str:
        if self._closed:
            return ""
        self._closed = True
        self._die()
        return await asyncio.shield(self._channel.close())

    async def run(self, job: Job) -> Outcome:
        """The agent's failures are outcomes. A handler's error, or SandboxDied, is raised."""
        number = next(self._numbers)
        tokens = {name: f"regraft-{secrets.token_hex(16)}" for name in job.handlers}
        request = {"entry": job.entry, "arguments": job.arguments, "seed": job.seed}
        request |= {"code": self.root + job.code, "env": job.env, "tokens": tokens}
        done = self._ask(
            {"op": "run", "job": number, "import_timeout": job.import_timeout}, request
        )
        started = self._starting[number] = asyncio.get_running_loop().create_future()
        timing = self._timings[number] = _Timing(job)
        for name, token in tokens.items():
            self._callers[token] = _Caller(number, job.handlers[name], timing)
        stop = {"op": "stop", "job": number, "reason": timing.reason}
        timer = None
        try:
            if not await _either(done, started, ANSWER_WITHIN + (job.import_timeout or 0)):
                self._die()
            began = job.clock.elapsed
            timing.deadline = began + job.timeout
            timer = asyncio.ensure_future(job.clock.run_out(timing.deadline))
            await _either(done, timer)
            if not done.done():
                self._send(stop)
            outcome = _outcome(await self._promptly(done), max(0.0, job.clock.elapsed - began))
            return outcome._replace(why_not_forked=started.result() if started.done() else None)
        except BaseException:
            self._send(stop)
            raise
        finally:
            if timer:
                timer.cancel()
            self._starting.pop(number, None)
            self._waiting.pop(number, None)
            del self._timings[number]
            if done.done():
                done.exception()  # It may have failed while this task was being cancelled.
            for token in tokens.values():
                del self._callers[token]

    async def list_files(self, *, everything: bool = False) -> list[Entry]:
        """Raises ValueError if the workspace cannot be listed."""
        entries = json.loads(await self._files("list", everything))
        return [(str(path), int(mode), int(size)) for path, mode, size in entries]

    async def read_files(self, entries: list[Entry]) -> list[bytes]:
        """Raises ValueError if the files cannot be read as they were listed.

        Those that are as they were given are not sent back. A guest that lies about that only
        hides its own edit.
        """
        given = self._spec.workspace
        alike = [p for p, _, size in entries if p in given and len(given[p].data) == size]
        same = itertools.compress(alike, await self._files("compare", alike))
        found = {path: given[path].data for path in same}
        others = {path: size for path, _, size in entries if path not in found}
        content = await self._files("read", list(others))
        ends = [0, *itertools.accumulate(others.values())]
        if ends[-1] != len(content):
            raise ValueError("the files changed while they were being read")
        for path, (start, end) in zip(others, itertools.pairwise(ends), strict=True):
            found[path] = content[start:end]
        return [found[path] for path, _, _ in entries]

    async def _files(self, op: str, argument: object) -> bytes:
        done = await self._promptly(self._ask({"op": op, "job": next(self._numbers)}, argument))
        if done.error:
            raise ValueError(done.error)
        return done.body

    def _ask(self, header: Json, body: object) -> asyncio.Future[_Done]:
        if self.dead:
            raise SandboxDied("The sandbox died.")
        self._waiting[header["job"]] = asyncio.get_running_loop().create_future()
        self._send(header, json.dumps(body).encode())
        return self._waiting[header["job"]]

    async def _promptly(self, done: asyncio.Future[_Done]) -> _Done:
        if not done.done():
            await asyncio.wait([done], timeout=ANSWER_WITHIN)
        if not done.done():
            self._die()
        return done.result()

    def _send(self, header: Json, body: bytes = b"") -> None:
        if not self.dead:
            self._channel.write(wire.pack(header, body))

    def _spawn(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _die(self) -> None:
        """Nothing more is spent on a sandbox that is gone."""
        self.dead = True
        for task in self._tasks:
            task.cancel()
        for number in list(self._waiting):
            self._fail(number, SandboxDied("The sandbox died."))

    def _fail(self, number: int, error: Exception) -> None:
        if waiting := self._waiting.pop(number, None):
            waiting.set_exception(error)

    async def _listen(self) -> None:
        max_body = (self._spec.limits.tree_mb + 64) * MB + self._spec.workspace_size
        with contextlib.suppress(
            EOFError, ValueError, OSError, KeyError, TypeError, RecursionError
        ):
            while True:
                header, body = await wire.unpack(self._channel.reader, max_body)
                if header["op"] == "call":
                    self._spawn(self._answer(header["call"], header["token"], header["path"], body))
                elif header["op"] == "starved":
                    if timing := self._timings.get(header["job"]):
                        timing.refund(float(header["seconds"]))
                elif header["op"] == "started":
                    if started := self._starting.pop(header["job"], None):
                        why = header["why_not_forked"]
                        started.set_result(_text(why)[:200] if why else None)
                else:
                    error = header["error"] and str(header["error"])
                    done = _Done(error, str(header["output"]), body)
                    if waiting := self._waiting.pop(header["job"], None):
                        waiting.set_result(done)
        self._die()

    async def _answer(self, call: object, token: object, path: object, body: bytes) -> None:
        status, kind, reply = 401, "application/json", b"{}"
        if caller := self._callers.get(str(token)):
            try:
                status, kind, reply = await caller.handler(str(path), body)
            except EndJob as reason:
                self._send({"op": "stop", "job": caller.job, "reason": str(reason)})
                return
            except Exception as error:
                # The job gets no reply that it could make an answer of. Its caller gets the error.
                self._fail(caller.job, error)
                return
            if caller.timing.is_over:  # A reply that comes too late is never seen.
                self._send({"op": "stop", "job": caller.job, "reason": caller.timing.reason})
                return
        self._send({"op": "reply", "call": call, "status": status, "type": kind}, reply)


async def _either(
    first: asyncio.Future[Any], second: asyncio.Future[Any], timeout: float | None = None
) -> bool:
    """Wait for one of the two. Return False if the time ran out first."""
    done, _ = await asyncio.wait(
        [first, second], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
    )
    return bool(done)


def _outcome(done: _Done, seconds: float) -> Outcome:
    value, error = None, done.error
    blocked: tuple[str, ...] = ()
    if not error:
        try:
            result = json.loads(done.body)
            value, error = result.get("value"), result.get("error")
            blocked = tuple(map(_text, result.get("blocked", [])[:20]))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            error = "returned a result that could not be read"
    return Outcome(
        value, _text(error)[:1000] if error else None, _text(done.output), seconds, blocked
    )


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()
