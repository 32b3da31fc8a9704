"""A place where commands run one after another, and files and servers stay between them."""

import asyncio
import base64
import contextlib
import json
import math
from collections.abc import AsyncIterator
from typing import NamedTuple, Protocol

from regraft.files.tree import Tree, to_tar
from regraft.records import Json
from regraft.sandbox.base import SandboxDied
from regraft.sandbox.session import ANSWER_WITHIN, Job, Session

MOST_OUTPUT = 16_000  # bytes kept from each end
# $1 is the command and $2 its time. Its output goes to a file, since a pipe would be held open
# by a server that it starts, and would kill that server once closed.
WRAPPER = f"""\
out=/tmp/.regraft-output-$$
timeout -s KILL "$2" bash -c "$1" >"$out" 2>&1 </dev/null
code=$?
if [ "$(wc -c <"$out")" -gt {2 * MOST_OUTPUT} ]; then
  head -c {MOST_OUTPUT} "$out"; printf '\\n[cut]\\n'; tail -c {MOST_OUTPUT} "$out"
else cat "$out"; fi
rm -f "$out"
exit $code"""
KILLED = 137


class Ran(NamedTuple):
    code: int
    output: str


class ShellBroken(Exception):
    """The place no longer takes commands."""


class Shell(Protocol):
    async def run(
        self, command: str, timeout: float, env: dict[str, str], user: str | None = None
    ) -> Ran:
        """Run a command in the working folder. Raises ShellBroken."""

    async def put(self, files: Tree) -> None:
        """Write files by their path from the root. Raises ShellBroken."""

    async def set_network(self, allowed: bool) -> None:
        """Turn the network on or off, where there can be one at all."""
        return


def wrapped(command: str, timeout: float) -> list[str]:
    return ["sh", "-c", WRAPPER, "sh", command, f"{timeout:.2f}"]


class SessionShell(Shell):
    """In an ordinary sandbox: one long job that asks for its next command over the relay."""

    def __init__(self, workdir: str) -> None:
        self.workdir = workdir
        self._commands: asyncio.Queue[Json] = asyncio.Queue()
        self._replies: asyncio.Queue[bytes] = asyncio.Queue()
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def serving(self, session: Session) -> AsyncIterator["SessionShell"]:
        job = Job("shell", {}, math.inf, handlers={"REGRAFT_SHELL_KEY": self._next_command})
        self._job = asyncio.create_task(session.run(job))
        try:
            yield self
        finally:
            self._job.cancel()
            await asyncio.gather(self._job, return_exceptions=True)

    async def run(
        self, command: str, timeout: float, env: dict[str, str], user: str | None = None
    ) -> Ran:
        return await self._ask(
            {"argv": wrapped(command, timeout), "env": env, "cwd": self.workdir}, timeout
        )

    async def put(self, files: Tree) -> None:
        request = {
            "argv": ["tar", "-xomf", "-"],
            "cwd": "/",
            "env": {},
            "input": base64.b64encode(to_tar(files)).decode(),
        }
        if (ran := await self._ask(request, 0)).code:
            raise ShellBroken(ran.output)

    async def _ask(self, request: Json, timeout: float) -> Ran:
        # Shielded, so that a caller who gives up leaves no reply for the next one to take.
        exchange = asyncio.ensure_future(self._exchange(request, timeout))
        exchange.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(exchange)

    async def _exchange(self, request: Json, timeout: float) -> Ran:
        async with self._turn:
            self._commands.put_nowait(request)
            reply = asyncio.ensure_future(self._replies.get())
            await asyncio.wait(
                [reply, self._job],
                timeout=timeout + ANSWER_WITHIN,
                return_when=asyncio.FIRST_COMPLETED,
            )
            if reply.done():
                with contextlib.suppress(ValueError, TypeError):
                    code, output = json.loads(reply.result())
                    return Ran(int(code), str(output).encode(errors="replace").decode())
            reply.cancel()
            if not self._job.done() or self._job.cancelled():
                raise ShellBroken("it stopped answering")
            if isinstance(self._job.exception(), SandboxDied):
                raise ShellBroken("its sandbox died")
            raise ShellBroken(f"it {self._job.result().error}")

    async def _next_command(self, _: str, body: bytes) -> tuple[int, str, bytes]:
        if body:
            self._replies.put_nowait(body)
        return 200, "application/json", json.dumps(await self._commands.get()).encode()
