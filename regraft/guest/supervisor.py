"""Take orders from the runner, fork a job for each, and hold the jobs to their limits."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import signal
import time
from typing import Any

from . import listing, usage, wire
from .job import JobConditions, JobProcess
from .relay import Relay

WATCH_EVERY = 0.2  # seconds
MOST_SPARES, JOBS_PER_SPARE = 8, 4


class Supervisor:
    def __init__(
        self, conditions: JobConditions, setup: dict[str, Any], pipe: asyncio.WriteTransport
    ) -> None:
        self.conditions, self.setup, self.pipe = conditions, setup, pipe
        self.relay = Relay(self.send, setup["root"])
        self.jobs: dict[int, JobProcess] = {}  # by pid
        self.spares: dict[int, JobProcess] = {}  # by pid, forked and waiting for an order
        self.tokens: dict[int, list[str]] = {}  # by job

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        self.pipe.write(wire.pack(header, body))

    async def serve(self, orders: asyncio.StreamReader) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)
        os.environ.update(await self.relay.start())
        self.watchdog = asyncio.create_task(self._watch())
        self.send({"op": "ready", "private_tmp": self.conditions.private_tmp})
        while True:
            header, body = await wire.unpack(orders, max_body=1 << 31)
            if header["op"] == "reply":
                self.relay.deliver(header, body)
            elif header["op"] == "run":
                await self._start(header["job"], header["tokens"], body)
            elif header["op"] == "stop":
                for job in self.jobs.values():
                    if job.id == header["job"]:
                        job.stop(header["reason"])
            else:
                self._send_files(header, body)

    def end_all_processes(self) -> None:
        """A killed parent's children become ours, so repeat until there are none."""
        for job in self.jobs.values():
            job.stop("the sandbox is closing")
        while self.spares:
            self.spares.popitem()[1].close()
        deadline = time.monotonic() + 10
        while (families := usage.families()) and time.monotonic() < deadline:
            for family in families.values():
                _kill(family)
            time.sleep(0.002)
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass

    async def _start(self, number: int, tokens: list[str], order: bytes) -> None:
        self.tokens[number] = tokens
        for token in tokens:
            self.relay.admit(token)
        for attempt in itertools.count():
            try:
                self._fork_spares()
                break
            except BlockingIOError:  # Another job has used up the processes, until it is caught.
                if attempt > 50:
                    raise
                await asyncio.sleep(WATCH_EVERY)
        pid, job = self.spares.popitem()
        self.jobs[pid] = job
        job.begin(number, order)

    def _fork_spares(self) -> None:
        """Several in a row when busy: after each burst, every page that we touch is copied."""
        wanted = 0 if self.spares else min(1 + len(self.jobs) // JOBS_PER_SPARE, MOST_SPARES)
        for _ in range(wanted):
            spare = JobProcess(self.conditions)
            self.spares[spare.pid] = spare

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if spare := self.spares.pop(ended[0], None):
                    spare.close()
                elif job := self.jobs.pop(ended[0], None):
                    report = job.finish(ended[1])
                    for token in self.tokens.pop(job.id):
                        del self.relay.tokens[token]
                    self._tidy_after(job)
                    self.send({"op": "done", **report}, bytes(job.result))

    def _tidy_after(self, job: JobProcess) -> None:
        if not self.jobs:
            self.end_all_processes()
        if self.conditions.private_tmp:
            return
        usage.remove(job.scratch)
        space = shutil.disk_usage(self.conditions.tmp)
        if not self.jobs or space.free < self.conditions.disk:
            in_use = {other.scratch for other in self.jobs.values()}
            for path in {
                f"{self.conditions.tmp}/{name}" for name in os.listdir(self.conditions.tmp)
            } - in_use:
                usage.remove(path)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_EVERY)
            families = {p: f for p, f in usage.families().items() if p not in self.spares}
            excess = sum(f.memory for f in families.values()) - self.setup["total_memory"]
            for pid, family in sorted(families.items(), key=lambda item: -item[1].memory):
                job = self.jobs.get(pid)
                reason = self._fault(job, family, excess > 0) if job else "outlived its job"
                if reason:
                    excess -= family.memory
                    if job:
                        job.stop(reason)
                    _kill(family)

    def _fault(self, job: JobProcess, family: usage.Family, short_of_memory: bool) -> str | None:
        conditions = self.conditions
        if len(family.pids) >= conditions.processes:
            return f"reached the process limit ({conditions.processes})"
        if family.memory > conditions.memory or short_of_memory:
            return f"went over the memory limit, with {family.memory >> 20} MB"
        folders = [conditions.workspace] * self.setup["writable"] + [job.scratch] * (
            not conditions.private_tmp
        )
        if any(usage.disk_use(folder) > conditions.disk for folder in folders):
            return f"went over the disk limit ({conditions.disk >> 20} MB)"
        return None

    def _send_files(self, order: dict[str, Any], body: bytes) -> None:
        done = {"op": "done", "job": order["job"], "error": None, "output": ""}
        try:
            if order["op"] == "list":
                content = json.dumps(listing.list_files(self.conditions.workspace)).encode()
            else:
                content = b"".join(
                    listing.read_file(self.conditions.workspace, path) for path in json.loads(body)
                )
        except OSError as error:
            self.send({**done, "error": str(error)[:1000]})
        else:
            self.send(done, content)


def _kill(family: usage.Family) -> None:
    for pid in family.pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
