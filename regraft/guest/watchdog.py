"""Hold the processes in a sandbox to their limits, and end those that belong to no job."""

import contextlib
import os
import signal
import time
from collections.abc import Collection, Mapping

from . import usage
from .conditions import JobConditions
from .job import JobProcess

WATCH_EVERY = 0.2  # seconds
SHARE_OF_TIME = 0.1


class Watchdog:
    def __init__(self, conditions: JobConditions, total_memory: int, room: int | None) -> None:
        """`room` is the most that the workspace may hold, if it can be written to."""
        self.conditions, self.total_memory, self.room = conditions, total_memory, room
        self._next_measurement = 0.0

    def look(
        self, jobs: Mapping[int, JobProcess], templates: Mapping[int, JobProcess]
    ) -> dict[int, usage.Family]:
        """Stop whatever is over a limit, and return the processes found. All are by pid."""
        families = _families(jobs, templates)
        shares = {pid: family.memory for pid, family in families.items()}
        if sum(shares.values()) > self.total_memory:  # Pages that forks share count only once.
            shares = {pid: usage.memory_share(family) for pid, family in families.items()}
        excess = sum(shares.values()) - self.total_memory
        for pid in sorted(shares, key=lambda pid: -shares[pid]):
            job, family = jobs.get(pid) or templates.get(pid), families[pid]
            reason = self._fault(job, family, excess > 0) if job else "outlived its job"
            if reason:
                excess -= shares[pid]
                if job:
                    job.stop(reason)
                _kill(family)
        return families

    def _fault(self, job: JobProcess, family: usage.Family, short_of_memory: bool) -> str | None:
        conditions = self.conditions
        if len(family.pids) >= conditions.processes:
            return f"reached the process limit ({conditions.processes})"
        memory = family.memory
        if memory > conditions.memory and family.pids[1:]:  # Forked workers share most of theirs.
            memory = usage.memory_share(family)
        if memory > conditions.memory or short_of_memory:
            return f"went over the memory limit, with {memory >> 20} MB"
        in_scratch = 0 if conditions.private_tmp else usage.disk_use(job.scratch)
        if in_scratch > conditions.disk or self._is_workspace_too_full():
            return f"went over the disk limit ({conditions.disk >> 20} MB)"
        return None

    def _is_workspace_too_full(self) -> bool:
        """Measuring a large workspace is slow, so it gets only a small share of the time."""
        if not self.room or (began := time.monotonic()) < self._next_measurement:
            return False
        if usage.disk_use(self.conditions.workspace) > self.room:
            return True
        self._next_measurement = began + (time.monotonic() - began) / SHARE_OF_TIME
        return False


def end_all_but(templates: Collection[int]) -> None:
    """A killed parent's children become ours, so repeat until there are none."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        others = {p: f for p, f in _families((), templates).items() if p not in templates}
        if not others:
            return
        for family in others.values():
            _kill(family)
        time.sleep(0.002)
        for pid in others:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)


def _families(jobs: Collection[int], templates: Collection[int]) -> dict[int, usage.Family]:
    """A fork that has not yet become a job counts as part of its template."""
    families = usage.families()
    for pid, family in list(families.items()):
        is_unclaimed = pid not in jobs and pid not in templates
        if is_unclaimed and family.session in templates and family.session in families:
            families[family.session].pids += family.pids
            families[family.session].memory += family.memory
            del families[pid]
    return families


def _kill(family: usage.Family) -> None:
    for pid in family.pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
