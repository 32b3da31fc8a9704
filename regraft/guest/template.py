"""The supervisor's end of a template: a process that has imported the agent, and forks on request.

A template that fails, lies or stalls is stopped, and the job gets a fresh import instead.
"""

import asyncio
import contextlib
import json
import os
import re
import secrets
import socket
from collections.abc import Callable

from . import fork_server
from .child import Request
from .conditions import JobConditions
from .confine import PrivateTmps
from .job import JobProcess

FORK_WITHIN = 10  # seconds
MODULES_AT_ONCE, MOST_MODULES = 800, 20_000
MODULE_NAME = re.compile(r"(?!.*__main__)[A-Za-z_][\w.]{0,150}", re.ASCII)


class Template:
    def __init__(
        self, conditions: JobConditions, request: Request, tmps: PrivateTmps, *, learns: bool
    ) -> None:
        """It is given the request's code and variables, and stand-ins for its tokens."""
        self.learns = learns  # whether it also imports the libraries that tasks had to
        self.importing = True
        self.has_been_ready = False
        self.failure: str | None = None  # It completes "its import ...".
        self.stand_ins = {name: f"regraft-{secrets.token_hex(16)}" for name in request["tokens"]}
        self._tmps = tmps
        self._turn = asyncio.Lock()
        self._known_modules: set[str] = set()
        self._wanted_modules: list[str] = []
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.process = JobProcess(conditions, f"template-{secrets.token_hex(8)}")
        with theirs:
            self.process.fork(fork_server.serve, control=theirs.fileno())
        self._control.setblocking(False)
        own = {"code": request["code"], "env": request["env"], "tokens": self.stand_ins, "seed": 0}
        self.process.begin(json.dumps(own).encode())

    async def fork(
        self, name: str, import_timeout: float, is_taken: Callable[[int], bool]
    ) -> JobProcess | None:
        """Return a new child of the supervisor that waits for its request, or None on failure."""
        try:
            async with asyncio.timeout(import_timeout + FORK_WITHIN), self._turn:
                async with asyncio.timeout(import_timeout):
                    await self._finish_importing()
                if not self.failure:
                    async with asyncio.timeout(FORK_WITHIN):
                        return await self._request_fork(name, is_taken)
        except TimeoutError:
            self.stop("takes too long")
        except (OSError, ValueError, OverflowError):
            self.stop("fails")
        return None

    def learn_from(self, result: bytes) -> None:
        """Note the modules that a finished task imported. Nothing else of its result is kept."""
        if not self.learns:
            return
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            for name in json.loads(result)["imported"][:MOST_MODULES]:
                is_new = MODULE_NAME.fullmatch(name) and name not in self._known_modules
                if is_new and len(self._known_modules) < MOST_MODULES:
                    self._known_modules.add(name)
                    self._wanted_modules.append(name)

    def stop(self, failure: str) -> None:
        if not self.failure:
            self.failure = failure
            self.process.stop(failure)

    def finish(self, status: int) -> None:
        """Clean up after the process has ended. A fork that is being waited for fails at once."""
        self.process.finish(status)
        self.failure = self.failure or self._last_words() or "fails"
        self._control.shutdown(socket.SHUT_RDWR)

    def _last_words(self) -> str | None:
        with contextlib.suppress(OSError):
            if self.importing and (said := self._control.recv(200)) != fork_server.READY:
                return said.decode(errors="replace")
        return None

    async def _finish_importing(self) -> None:
        while not self.failure and (self.importing or self._wanted_modules):
            if not self.importing:
                self.importing = True
                self._control.send(json.dumps(self._wanted_modules[:MODULES_AT_ONCE]).encode())
                del self._wanted_modules[:MODULES_AT_ONCE]
            if (said := await self._receive()) == fork_server.READY:
                self.importing, self.has_been_ready = False, True
            else:
                self.stop(said.decode(errors="replace") or "fails")

    async def _request_fork(self, name: str, is_taken: Callable[[int], bool]) -> JobProcess:
        job = JobProcess(self.process.conditions, name)
        try:
            if job.conditions.private_tmp:
                job.child_ends += self._tmps.take()
            socket.send_fds(self._control, [b"fork"], job.child_ends)
            job.pid = int(await self._receive())
            if job.pid <= 0 or is_taken(job.pid):
                raise ValueError("the template named a process that is not new")
            # This raises ChildProcessError unless the process is ours to watch, kill and reap.
            os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except BaseException:
            job.close()
            raise
        job.output += self.process.output  # A fresh import would have printed this too.
        return job

    async def _receive(self) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self._control, 200)
