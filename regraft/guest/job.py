"""One piece of agent code in a forked process, with its output and its result on pipes."""

import asyncio
import contextlib
import gc
import json
import os
import random
import signal
import sys
import traceback
from dataclasses import dataclass
from typing import Any, NoReturn

from . import confine
from .entries import ENTRIES
from .relay import credentials

KEPT_OUTPUT, KEPT_OUTPUT_OF_AN_EDIT = 4000, 150_000  # bytes, from its end
MAX_RESULT = 1 << 20
RESULT_FD, ORDER_FD = 3, 4
OWN_NAMES = ("", "localhost", "sandbox", "::1", "0.0.0.0")


@dataclass(frozen=True)
class JobConditions:
    """The conditions that every job in this sandbox runs under. Sizes are in bytes."""

    workspace: str
    tmp: str
    isolated: bool
    private_tmp: bool
    memory: int
    disk: int
    output: int
    processes: int
    hard_processes: int | None
    kept_output: int

    def scratch_for(self, job: int) -> str:
        return self.tmp if self.private_tmp else f"{self.tmp}/job-{job}"


class JobProcess:
    """It is forked at once, and then waits for `begin`."""

    def __init__(self, conditions: JobConditions) -> None:
        self.conditions = conditions
        self.stopped_because: str | None = None
        self.output, self.result = bytearray(), bytearray()
        self.printed = 0
        (reads_order, self.order), output, result = os.pipe(), os.pipe(), os.pipe()
        self.pipes = {output[0]: self.output, result[0]: self.result}
        try:
            self.pid = os.fork()
            if not self.pid:
                self._run(reads_order, output[1], result[1])
        except OSError:
            self.close()
            raise
        finally:
            for theirs in (reads_order, output[1], result[1]):
                os.close(theirs)

    def begin(self, number: int, order: bytes) -> None:
        self.id, self.scratch = number, self.conditions.scratch_for(number)
        for pipe in (self.order, *self.pipes):
            os.set_blocking(pipe, False)
        for pipe in self.pipes:
            asyncio.get_running_loop().add_reader(pipe, self._read, pipe)
        self._write(memoryview(b"%d %b\n" % (number, order)))

    def close(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_writer(self.order)
        os.close(self.order)
        for pipe in self.pipes:
            loop.remove_reader(pipe)
            os.close(pipe)

    def stop(self, reason: str) -> None:
        self.stopped_because = self.stopped_because or reason
        self._kill()

    def finish(self, status: int) -> dict[str, Any]:
        """Clean up after the process has ended, and report how it did."""
        self._kill(group_only=True)
        for pipe in self.pipes:
            while self._read(pipe) and not self.stopped_because:
                pass
        self.close()
        code = os.waitstatus_to_exitcode(status)
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        error = self.stopped_because or (None if self.result else f"{ending} and no result")
        return {"job": self.id, "error": error, "output": self.output.decode(errors="replace")}

    def _kill(self, group_only: bool = False) -> None:
        for pid in [-self.pid] if group_only else [-self.pid, self.pid]:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def _write(self, rest: memoryview) -> None:
        try:
            rest = rest[os.write(self.order, rest) :]
        except BrokenPipeError:  # It has been killed, which `finish` will report.
            rest = rest[:0]
        if rest:
            asyncio.get_running_loop().add_writer(self.order, self._write, rest)
        else:
            asyncio.get_running_loop().remove_writer(self.order)

    def _read(self, pipe: int) -> bool:
        try:
            chunk = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        if not chunk:
            asyncio.get_running_loop().remove_reader(pipe)
        self.pipes[pipe] += chunk
        self.printed += len(chunk) if self.pipes[pipe] is self.output else 0
        del self.output[: -self.conditions.kept_output]
        if self.printed > self.conditions.output:
            self.stop(f"printed more than the output limit ({self.conditions.output >> 20} MB)")
        if len(self.result) > MAX_RESULT:
            self.result.clear()
            self.stop(f"returned more than {MAX_RESULT >> 20} MB")
        return bool(chunk)

    def _run(self, reads_order: int, output: int, result: int) -> NoReturn:
        """The fork's whole life."""
        try:
            gc.freeze()  # Collecting the supervisor's sockets would close descriptors we reuse.
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            asyncio._set_running_loop(None)
            for source, target in ((output, 1), (output, 2), (result, RESULT_FD)):
                os.dup2(source, target, inheritable=target != RESULT_FD)
            os.dup2(reads_order, ORDER_FD)
            os.closerange(ORDER_FD + 1, os.sysconf("SC_OPEN_MAX"))
            self._confine()
            with open(ORDER_FD, "rb") as orders:
                number, _, text = orders.readline().partition(b" ")
            order, scratch = json.loads(text), self.conditions.scratch_for(int(number))
            os.makedirs(scratch, exist_ok=True)
            os.environ.update(order["env"], HOME=scratch, TMPDIR=scratch)
            if "OPENAI_API_KEY" in order["env"]:
                os.environ.update(credentials(order["env"]["OPENAI_API_KEY"]))
            random.seed(order["seed"])
            sys.path.insert(0, order["code"])
            pid = os.getpid()
            outcome = _attempt(order, self.conditions.isolated)
            if os.getpid() == pid:  # Not a fork of the agent's that found its way back here.
                with open(RESULT_FD, "wb") as pipe:
                    pipe.write(outcome.encode())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def _confine(self) -> None:
        confine.become_job()
        if self.conditions.private_tmp:
            confine.enter_private_tmp(self.conditions.disk)
        confine.set_limits(
            self.conditions.memory, self.conditions.disk, self.conditions.hard_processes
        )
        os.chdir(self.conditions.workspace)


def _attempt(order: dict[str, Any], isolated: bool) -> str:
    blocked = _watch_connections() if isolated else set()
    try:
        value = ENTRIES[order["entry"]](**order["arguments"])
        return json.dumps({"value": value, "blocked": sorted(blocked)[:20]})
    except BaseException as error:
        traceback.print_exc()
        said = f"{type(error).__name__}: {error}"[:1000].rstrip(": ")
        return json.dumps({"error": said, "blocked": sorted(blocked)[:20]})


def _watch_connections() -> set[str]:
    """Code that ignores the proxy gets nowhere. The set fills with the hosts that it tried."""
    hosts: set[str] = set()

    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            host = arguments[0]
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        else:
            return
        name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "")
        if name not in OWN_NAMES and not name.startswith("127."):
            hosts.add(name[:100])

    sys.addaudithook(notice)
    return hosts
