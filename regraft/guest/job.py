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

KEPT_OUTPUT = 4000
MAX_RESULT = 1 << 20
RESULT_FD = 3


@dataclass(frozen=True)
class Cell:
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


class Job:
    def __init__(self, order: dict[str, Any], cell: Cell) -> None:
        self.id: int = order["job"]
        self.cell = cell
        self.scratch = cell.tmp if cell.private_tmp else f"{cell.tmp}/job-{self.id}"
        self.stopped_because: str | None = None
        self.output, self.result = bytearray(), bytearray()
        self.printed = 0
        output, result = os.pipe(), os.pipe()
        try:
            self.pid = os.fork()
            if not self.pid:
                self._run(order, output[1], result[1])
        except OSError:
            os.close(output[0])
            os.close(result[0])
            raise
        finally:
            os.close(output[1])
            os.close(result[1])
        self.pipes = {output[0]: self.output, result[0]: self.result}
        for pipe in self.pipes:
            os.set_blocking(pipe, False)
            asyncio.get_running_loop().add_reader(pipe, self._read, pipe)

    def stop(self, reason: str) -> None:
        self.stopped_because = self.stopped_because or reason
        self._kill()

    def finish(self, status: int) -> dict[str, Any]:
        """Clean up after the process has ended, and report how it did."""
        self._kill(group_only=True)
        for pipe in self.pipes:
            while self._read(pipe) and not self.stopped_because:
                pass
            asyncio.get_running_loop().remove_reader(pipe)
            os.close(pipe)
        code = os.waitstatus_to_exitcode(status)
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        error = self.stopped_because or (None if self.result else f"{ending} and no result")
        return {"job": self.id, "error": error, "output": self.output.decode(errors="replace")}

    def _kill(self, group_only: bool = False) -> None:
        for pid in [-self.pid] if group_only else [-self.pid, self.pid]:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def _read(self, pipe: int) -> bool:
        try:
            chunk = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        if not chunk:
            asyncio.get_running_loop().remove_reader(pipe)
        self.pipes[pipe] += chunk
        self.printed += len(chunk) if self.pipes[pipe] is self.output else 0
        del self.output[:-KEPT_OUTPUT]
        if self.printed > self.cell.output:
            self.stop(f"printed more than the output limit ({self.cell.output >> 20} MB)")
        if len(self.result) > MAX_RESULT:
            self.result.clear()
            self.stop(f"returned more than {MAX_RESULT >> 20} MB")
        return bool(chunk)

    def _run(self, order: dict[str, Any], output: int, result: int) -> NoReturn:
        """The fork's whole life."""
        try:
            gc.freeze()  # Collecting the supervisor's sockets would close descriptors we reuse.
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            asyncio._set_running_loop(None)
            for source, target in ((output, 1), (output, 2), (result, RESULT_FD)):
                os.dup2(source, target, inheritable=target != RESULT_FD)
            os.closerange(RESULT_FD + 1, os.sysconf("SC_OPEN_MAX"))
            self._confine()
            os.environ.update(order["env"], HOME=self.scratch, TMPDIR=self.scratch)
            if "OPENAI_API_KEY" in order["env"]:
                os.environ.update(credentials(order["env"]["OPENAI_API_KEY"]))
            random.seed(order["seed"])
            sys.path.insert(0, order["code"])
            pid = os.getpid()
            outcome = _attempt(order, self.cell.isolated)
            if os.getpid() == pid:  # Not a fork of the agent's that found its way back here.
                with open(RESULT_FD, "w") as pipe:
                    pipe.write(outcome)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def _confine(self) -> None:
        confine.become_job()
        if self.cell.private_tmp:
            confine.enter_private_tmp(self.cell.disk)
        os.makedirs(self.scratch, exist_ok=True)
        confine.set_limits(self.cell.memory, self.cell.disk, self.cell.hard_processes)
        os.chdir(self.cell.workspace)


def _attempt(order: dict[str, Any], isolated: bool) -> str:
    blocked: set[str] = set()

    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        """Python code that ignores the proxy gets nowhere. The user should hear where it tried."""
        if event == "socket.getaddrinfo" or (
            event == "socket.connect" and isinstance(arguments[1], tuple)
        ):
            host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
            name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "")
            if name not in ("", "localhost", "sandbox", "::1", "0.0.0.0") and not name.startswith(
                "127."
            ):
                blocked.add(name[:100])

    if isolated:
        sys.addaudithook(notice)
    try:
        return json.dumps(
            {
                "value": ENTRIES[order["entry"]](**order["arguments"]),
                "blocked": sorted(blocked)[:20],
            }
        )
    except BaseException as error:
        traceback.print_exc()
        said = f"{type(error).__name__}: {error}"[:1000].rstrip(": ")
        return json.dumps({"error": said, "blocked": sorted(blocked)[:20]})
