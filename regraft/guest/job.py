"""The supervisor's end of one process of agent code: its request, its output and its result."""

import asyncio
import contextlib
import gc
import os
import signal
from collections.abc import Callable
from typing import Any

from . import child, usage
from .conditions import JobConditions

KEPT_OUTPUT, KEPT_OUTPUT_OF_AN_EDIT = 4000, 150_000  # bytes, from its end
MAX_RESULT = 1 << 20


class JobProcess:
    """It begins as three pipes. Its process comes from `fork`, or from a template."""

    pid: int

    def __init__(self, conditions: JobConditions, name: str) -> None:
        self.conditions, self.name = conditions, name
        self.scratch = conditions.scratch_for(name)
        self.stopped_because: str | None = None
        self.output, self.result = bytearray(), bytearray()
        self.printed = 0
        self._waited: dict[int, float] = {}  # for a processor, by pid
        (reads_request, self.request_pipe), output, result = os.pipe(), os.pipe(), os.pipe()
        self.pipes = {output[0]: self.output, result[0]: self.result}
        self.child_ends = [reads_request, output[1], result[1]]

    def fork(self, main: Callable[[JobConditions], None], control: int | None = None) -> None:
        """Run `main` in a fork that keeps only its pipes, and the `control` socket if given."""
        try:
            self.pid = os.fork()
        except OSError:
            self.close()
            raise
        if self.pid:
            return
        with child.then_exit():
            gc.freeze()  # Collecting the supervisor's sockets would close descriptors we reuse.
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            request, output, result = self.child_ends
            child.use_pipes(output, result)
            last = os.dup2(request, child.REQUEST_FD)
            if control is not None:
                last = os.dup2(control, child.CONTROL_FD, inheritable=False)
            os.closerange(last + 1, os.sysconf("SC_OPEN_MAX"))
            main(self.conditions)

    def begin(self, request: bytes) -> None:
        """Send the process its request, and start reading what it writes."""
        self._close_child_ends()
        for pipe in (self.request_pipe, *self.pipes):
            os.set_blocking(pipe, False)
        for pipe in self.pipes:
            asyncio.get_running_loop().add_reader(pipe, self._read, pipe)
        self._write(memoryview(b"%b %b\n" % (self.name.encode(), request)))

    def close(self) -> None:
        self._close_child_ends()
        loop = asyncio.get_running_loop()
        loop.remove_writer(self.request_pipe)
        os.close(self.request_pipe)
        for pipe in self.pipes:
            loop.remove_reader(pipe)
            os.close(pipe)

    def stop(self, reason: str) -> None:
        self.stopped_because = self.stopped_because or reason
        self._kill()

    def newly_waited(self, pids: list[int]) -> float:
        """Return the longest wait for a processor among its processes, since the last call."""
        before, self._waited = self._waited, {pid: usage.waited_for_processor(pid) for pid in pids}
        return max(waited - before.get(pid, 0) for pid, waited in self._waited.items())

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
        return {"error": error, "output": self.output.decode(errors="replace")}

    def _close_child_ends(self) -> None:
        while self.child_ends:
            os.close(self.child_ends.pop())

    def _kill(self, group_only: bool = False) -> None:
        for pid in [-self.pid] if group_only else [-self.pid, self.pid]:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def _write(self, rest: memoryview) -> None:
        try:
            rest = rest[os.write(self.request_pipe, rest) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # It has been killed, which `finish` will report.
            rest = rest[:0]
        if rest:
            asyncio.get_running_loop().add_writer(self.request_pipe, self._write, rest)
        else:
            asyncio.get_running_loop().remove_writer(self.request_pipe)

    def _read(self, pipe: int) -> bool:
        try:
            chunk = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        if not chunk:
            asyncio.get_running_loop().remove_reader(pipe)
        self.pipes[pipe] += chunk
        if self.pipes[pipe] is self.output:
            self.printed += len(chunk)
        del self.output[: -self.conditions.kept_output]
        if self.printed > self.conditions.output:
            self.stop(f"printed more than the output limit ({self.conditions.output >> 20} MB)")
        if len(self.result) > MAX_RESULT:
            self.result.clear()
            self.stop(f"returned more than {MAX_RESULT >> 20} MB")
        return bool(chunk)
