"""What a sandbox back end owes: the guest, started in isolation, at the other end of a pipe.

Inside, the guest finds `/workspace`, the read-only `/given`, and `/tmp`. All else travels over
the pipe, so a back end needs no disk or socket in common with the runner.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from regraft.errors import InputError, Outage
from regraft.files.tree import Tree, under
from regraft.settings import Limits

MB, PAGE = 1 << 20, 4096


class Unavailable(InputError):
    """This back end cannot run here. The message has the fix."""


class SandboxDied(Outage):
    """A sandbox that had started is gone. An agent may have done that, or the machine."""


@dataclass(frozen=True)
class Spec:
    owner: str  # names whatever is created, so that `sweep` can find it after a crash
    workspace: Tree
    given: Tree = field(default_factory=dict)
    writable: bool = False
    jobs: int = 1  # the most that will run at once
    limits: Limits = field(default_factory=Limits)
    hidden: tuple[Path, ...] = ()  # never visible, even below a system folder
    folders: tuple[str, ...] = ()  # more places to write, such as /app

    def files(self) -> Tree:
        """Return the files by path from the sandbox's root.

        The guest copies a writable workspace into place.
        """
        workspace = under("given/workspace" if self.writable else "workspace", self.workspace)
        return {**workspace, **under("given", self.given)}

    @cached_property
    def workspace_size(self) -> int:
        """Return the room that it takes as given, which counts against no limit."""
        return sum(len(file.data) + PAGE for file in self.workspace.values())

    @property
    def writable_size(self) -> int:
        return self.workspace_size + self.limits.disk_mb * MB

    @property
    def total_memory(self) -> int:
        """Return the limit for all jobs together, files in /tmp included: at most half of this
        machine's memory, and room for two copies of the workspace.
        """
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        each = (self.limits.memory_mb + 2 * self.limits.disk_mb) * MB
        return min(each * self.jobs, max(each, machine // 2)) + 2 * self.workspace_size

    @property
    def total_processes(self) -> int:
        return min(self.limits.processes * self.jobs, self.limits.processes + 4096) + 16

    @property
    def tmp_size(self) -> int:
        """Leave room to spare, so that one job's excess is caught before it starves the rest."""
        return self.limits.disk_mb * MB * min(self.jobs + 1, 8)


@dataclass
class Channel:
    """The guest's standard output and input."""

    reader: asyncio.StreamReader
    write: Callable[[bytes], object]
    close: Callable[[], Awaitable[str]]  # Ends the sandbox. Returns what it said on stderr.
    root: str = ""  # where "/" is, for a back end that has no file system of its own


class Sandbox(Protocol):
    name: str

    def prepare(self, say: Callable[[str], None]) -> None:
        """Get ready to start sandboxes, or raise Unavailable."""

    async def start(self, spec: Spec) -> Channel: ...

    def sweep(self, owner: str) -> None:
        """Remove what a killed runner left behind."""

    def fingerprint(self) -> str:
        """Return a text that changes when the programs inside do."""

    def enforcement(self) -> dict[str, str]:
        """Return how each limit is held on this machine, in words."""
