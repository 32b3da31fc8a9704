"""Take requests from the runner, start a process for each job, and report how it ends."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from . import child, file_list, peers, usage, watchdog, wire
from .conditions import JobConditions
from .confine import PrivateTmps
from .job import JobProcess
from .relay import Relay
from .template import Template
from .workspace import is_as_given

MOST_TEMPLATES = 4  # that are started for one agent, after which each job imports it afresh
FORK_ATTEMPTS = 50
NOTABLE_WAIT = 0.02  # seconds without a processor, between two looks of the watchdog


@dataclass
class RunningJob:
    number: int
    tokens: dict[str, str]  # by the variable that holds each
    process: JobProcess
    template: Template | None  # that it was forked from


class Supervisor:
    def __init__(
        self, conditions: JobConditions, setup: dict[str, Any], pipe: asyncio.WriteTransport
    ) -> None:
        self.conditions, self.pipe = conditions, pipe
        self.relay = Relay(self.send, setup["root"], self._token_behind)
        self.watchdog = watchdog.Watchdog(
            conditions, setup["total_memory"], setup["writable_size"] if setup["writable"] else None
        )
        self.jobs: dict[int, RunningJob] = {}  # by pid
        self.starting: dict[int, str | None] = {}  # by number, with any reason to stop it
        self.templates: dict[int, Template] = {}  # the living ones, by pid
        self.history: dict[str, list[Template]] = {}  # all of them, by code and variables
        self.tmps = PrivateTmps(conditions.disk)
        self.can_fork = peers.can_be_found()
        self._tasks: set[asyncio.Task[None]] = set()

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        self.pipe.write(wire.pack(header, body))

    async def serve(self, requests: asyncio.StreamReader) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)
        os.environ.update(await self.relay.start())
        self._spawn(self._watch())
        self.send({"op": "ready", "private_tmp": self.conditions.private_tmp})
        while True:
            header, body = await wire.unpack(requests, max_body=1 << 31)
            if header["op"] == "reply":
                self.relay.deliver(header, body)
            elif header["op"] == "run":
                self.starting[header["job"]] = None
                self._spawn(self._start(header["job"], header["import_timeout"], body))
            elif header["op"] == "stop":
                self._stop(header["job"], header["reason"])
            else:
                self._send_files(header, body)

    def end_all_processes(self) -> None:
        for job in self.jobs.values():
            job.process.stop("the sandbox is closing")
        watchdog.end_all_but(())

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        """Run `work` in the background. If it fails, the sandbox ends, as the runner will see."""

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                task.print_stack()
                self.end_all_processes()
                os._exit(1)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)

    async def _start(self, number: int, import_timeout: float | None, body: bytes) -> None:
        """With an `import_timeout`, the job is forked from a template if that can be done."""
        request, template, process = json.loads(body), None, None
        if import_timeout and (template := self._template_for(request)):
            process = await template.fork(str(number), import_timeout, self._is_taken)
        why_not_forked = None
        if not process:
            if template and not template.has_been_ready:
                why_not_forked = template.failure
            template, process = None, await self._fork_afresh(str(number))
        self.jobs[process.pid] = RunningJob(number, request["tokens"], process, template)
        for token in request["tokens"].values():
            self.relay.admit(token)
        self.send({"op": "started", "job": number, "why_not_forked": why_not_forked})
        if reason := self.starting.pop(number):
            process.stop(reason)
        process.begin(body)

    def _stop(self, number: int, reason: str) -> None:
        if number in self.starting:
            self.starting[number] = reason
        for job in self.jobs.values():
            if job.number == number:
                job.process.stop(reason)

    async def _fork_afresh(self, name: str) -> JobProcess:
        for _ in range(FORK_ATTEMPTS):
            process = JobProcess(self.conditions, name)
            try:
                process.fork(child.run)
                return process
            except BlockingIOError:  # Another job has used up the processes, until it is caught.
                await asyncio.sleep(watchdog.WATCH_EVERY)
        raise BlockingIOError("no process could be started")

    def _template_for(self, request: child.Request) -> Template | None:
        """Return the latest template for this agent, after replacing one that worked and died."""
        if not self.can_fork:
            return None
        key = json.dumps([request["code"], request["env"], sorted(request["tokens"])])
        earlier = self.history.setdefault(key, [])
        died = earlier and earlier[-1].failure and earlier[-1].has_been_ready
        if not earlier or (died and len(earlier) < MOST_TEMPLATES):
            # One that died while it imported libraries is replaced by one that leaves them alone.
            learns = not any(template.importing for template in earlier)
            is_unused = all(other.failure for other in self.templates.values())
            if self.conditions.private_tmp and is_unused:  # Only templates write to this /tmp.
                for name in os.listdir(self.conditions.tmp):
                    usage.remove(f"{self.conditions.tmp}/{name}")
            try:
                earlier.append(Template(self.conditions, request, self.tmps, learns=learns))
            except BlockingIOError:
                return None
            self.templates[earlier[-1].process.pid] = earlier[-1]
        return earlier[-1]

    def _is_taken(self, pid: int) -> bool:
        return pid in self.jobs or pid in self.templates

    def _token_behind(self, stand_in: str, client: peers.Address, server: peers.Address) -> str:
        """A client that was built at import sends a stand-in. Return its caller's token, or ""."""
        for templates in self.history.values():
            for template in templates:
                for variable, known in template.stand_ins.items():
                    if known != stand_in:
                        continue
                    if job := self._caller(template, peers.client_socket(client, server)):
                        return job.tokens[variable]
                    if template.importing:
                        template.stop("calls a model or a service")
        return ""

    def _caller(self, template: Template, socket_name: str | None) -> RunningJob | None:
        if not socket_name:
            return None
        forks = {pid: job for pid, job in reversed(self.jobs.items()) if job.template is template}
        for pid, job in forks.items():
            if peers.held_by(socket_name, [pid]):
                return job
        for pid, family in usage.families().items():  # It may be a process that a job started.
            if pid in forks and peers.held_by(socket_name, family.pids):
                return forks[pid]
        return None

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if template := self.templates.pop(pid, None):
                    template.finish(status)
                    self._tidy_after(template.process)
                elif job := self.jobs.pop(pid, None):
                    self._finish(job, status)

    def _finish(self, job: RunningJob, status: int) -> None:
        report, result = job.process.finish(status), bytes(job.process.result)
        for token in job.tokens.values():
            del self.relay.tokens[token]
        if job.template:
            job.template.learn_from(result)
        self._tidy_after(job.process)
        self.send({"op": "done", "job": job.number, **report}, result)

    def _tidy_after(self, ended: JobProcess) -> None:
        if not self.jobs:
            watchdog.end_all_but(self.templates)
        if self.conditions.private_tmp:
            return
        usage.remove(ended.scratch)
        tmp = self.conditions.tmp
        is_idle = not self.jobs and not self.starting
        if is_idle or shutil.disk_usage(tmp).free < self.conditions.disk:
            in_use = {job.process.scratch for job in self.jobs.values()}
            in_use |= {template.process.scratch for template in self.templates.values()}
            for path in {f"{tmp}/{name}" for name in os.listdir(tmp)} - in_use:
                usage.remove(path)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(watchdog.WATCH_EVERY)
            families = self.watchdog.look(
                {pid: job.process for pid, job in self.jobs.items()},
                {pid: template.process for pid, template in self.templates.items()},
            )
            for pid in self.jobs.keys() & families.keys():
                job = self.jobs[pid]
                if (waited := job.process.newly_waited(families[pid].pids)) > NOTABLE_WAIT:
                    self.send({"op": "starved", "job": job.number, "seconds": waited})

    def _send_files(self, header: dict[str, Any], body: bytes) -> None:
        done = {"op": "done", "job": header["job"], "error": None, "output": ""}
        given, workspace = self.conditions.given, self.conditions.workspace
        asked = json.loads(body)
        try:
            if header["op"] == "list":
                content = json.dumps(file_list.list_files(workspace, everything=asked)).encode()
            elif header["op"] == "compare":
                content = bytes(is_as_given(given, workspace, path) for path in asked)
            else:
                content = b"".join(file_list.read_file(workspace, path) for path in asked)
        except OSError as error:
            self.send({**done, "error": str(error)[:1000]})
        else:
            self.send(done, content)
