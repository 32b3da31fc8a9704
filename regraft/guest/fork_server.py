"""What happens inside a template: it imports the agent once, then forks for each task.

Agent code has run here, so the supervisor trusts this process no more than it trusts a job.
"""

import gc
import importlib
import importlib.util
import json
import os
import random
import socket
import sys
import tempfile
from importlib.machinery import ModuleSpec
from inspect import getattr_static
from itertools import islice

from . import child, confine, entries, seccomp
from .conditions import JobConditions
from .forkable import Baseline

MAX_MESSAGE = 1 << 17
MOST_FILES = 3 + len(confine.NAMESPACES)  # a task's pipes, and its private /tmp
READY = b"ready"


def serve(conditions: JobConditions) -> None:
    name, request = child.read_request(child.REQUEST_FD)
    confine.become_job()
    if conditions.private_tmp:
        try:
            seccomp.forbid_namespaces()
        except OSError:
            os.write(child.CONTROL_FD, b"cannot be kept from making namespaces on this machine")
            return
    # The kernel counts the processes of all its forks against this limit.
    processes = conditions.total_processes if conditions.hard_processes else None
    confine.set_limits(conditions.addresses, conditions.disk, processes)
    child.settle_in(conditions, name, request)
    ForkServer(conditions, name, request).serve()


class ForkServer:
    def __init__(self, conditions: JobConditions, name: str, request: child.Request) -> None:
        self.conditions, self.name, self.request = conditions, name, request
        self.control = socket.socket(fileno=child.CONTROL_FD)
        self.blocked = child.watch_connections(conditions)
        self.baseline = Baseline(conditions, name)

    def serve(self) -> None:
        """Import the agent, then answer each message: a task's pipes, or modules to import."""
        entries.import_task_agent()
        while self._report_whether_ready():
            message, pipes, _, _ = socket.recv_fds(self.control, MAX_MESSAGE, MOST_FILES)
            while pipes:
                self.control.send(b"%d" % self._fork(pipes))
                message, pipes, _, _ = socket.recv_fds(self.control, MAX_MESSAGE, MOST_FILES)
            if not message:
                return
            self._import_libraries(json.loads(message))

    def _report_whether_ready(self) -> bool:
        sys.stdout.flush()
        sys.stderr.flush()
        if tempfile.tempdir == self.conditions.scratch_for(self.name):
            tempfile.tempdir = None  # Each task works its own out again, from TMPDIR.
        obstacle = self.baseline.obstacle_to_forking()
        gc.freeze()  # A collection in a task would touch, and so copy, every page.
        confine.become_template()
        self.control.send(obstacle.encode() if obstacle else READY)
        return not obstacle

    def _import_libraries(self, names: list[str]) -> None:
        """Import what tasks had to. If this fails, the supervisor starts again without it."""
        confine.adopt_orphans()
        before = _import_settings()
        for name in names:
            spec = importlib.util.find_spec(name.partition(".")[0])
            places = spec and (spec.submodule_search_locations or [spec.origin or ""])
            if places and all(map(self._is_library, places)):
                importlib.import_module(name)
        if _import_settings() != before:
            raise ImportError("a library changed the environment when it was imported")

    def _is_library(self, path: str) -> bool:
        installed = path.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/"))
        return installed and not path.startswith(f"{self.conditions.workspace}/")

    def _fork(self, pipes: list[int]) -> int:
        """Fork twice, so that the task is orphaned and becomes the supervisor's child."""
        reads_pid, writes_pid = os.pipe()

        def fork_again() -> None:
            with child.then_exit():
                os.setpgid(0, 0)  # The task must survive the end of the template's group.
                if pid := os.fork():
                    os.write(writes_pid, b"%d" % pid)
                else:
                    os.close(reads_pid)
                    os.close(writes_pid)
                    self._run_task(*pipes)

        confine.in_a_bare_fork(fork_again)
        for pipe in (writes_pid, *pipes):
            os.close(pipe)
        with open(reads_pid, "rb", 0) as answer:
            return int(answer.read(20))

    def _run_task(self, reads_request: int, output: int, result: int, *namespaces: int) -> None:
        self.control.close()
        child.use_pipes(output, result)
        os.close(output)
        os.close(result)
        # Until its request comes, it stays in the template's session and counts as part of it.
        name, request = child.read_request(reads_request)
        child.enter_confinement(self.conditions, namespaces)
        child.make_home(self.conditions, name)
        at_import = child.variables(self.conditions, self.name, self.request)
        for variable, value in child.variables(self.conditions, name, request).items():
            if os.environ.get(variable) == at_import[variable]:  # The agent's own changes stay.
                os.environ[variable] = value
        random.seed(request["seed"])
        _reseed_numpy()
        modules, settings = len(sys.modules), _import_settings()

        def observations() -> dict[str, list[str]]:
            # A library that was imported under other settings could behave differently.
            imported = _imported_since(modules) if _import_settings() == settings else []
            return {"blocked": sorted(self.blocked)[:20], "imported": imported}

        child.attempt(request, observations)


def _import_settings() -> tuple[dict[str, str], list[str]]:
    return dict(os.environ), list(sys.path)


def _imported_since(known: int) -> list[str]:
    """Name the modules that have been loaded from files, leaving out aliases and stand-ins.

    The first `known` are not looked at, since a fork copies every page that it touches.
    """
    names = []
    for name in list(islice(reversed(sys.modules), max(len(sys.modules) - known, 0)))[::-1]:
        spec = getattr_static(sys.modules.get(name), "__spec__", None)  # A lazy one stays asleep.
        if isinstance(spec, ModuleSpec) and spec.name == name and spec.origin:
            names.append(name)
    return names


def _reseed_numpy() -> None:
    """A fresh import would seed numpy's global generator from the system, unless the agent did."""
    if numpy_random := sys.modules.get("numpy.random"):
        generator = getattr(numpy_random, "get_bit_generator", lambda: None)()
        if getattr(generator, "seed_seq", "unknown") is not None:  # `seed(n)` clears it.
            numpy_random.seed()
