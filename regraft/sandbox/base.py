"""What a sandbox back end owes: the guest, started in isolation, at the other end of a pipe.

Inside, the guest finds `/workspace`, the read-only `/given`, and `/tmp`. All else travels over
the pipe, so a back end needs no disk or socket in common with the runner.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol

from regraft.errors import InputError, Outage
from regraft.files.mounts import Mount
from regraft.files.outside import Bind
from regraft.files.tree import File, Tree, under
from regraft.settings.spec import Limits

MB, PAGE = 1 << 20, 4096
BLOBS = "given/objects"


def size_of(tree: Tree) -> int:
    return sum(len(file.data) + PAGE for file in tree.values())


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
    blobs: Tree = field(default_factory=dict)  # for the workspace's .git, by object path
    mounts: tuple[Mount, ...] = ()
    binds: tuple[Bind, ...] = ()  # what it may read of this machine, in the order to mount it
    gpu: bool = False

    @property
    def workspace_path(self) -> str:
        """Return where its files arrive. The guest copies a writable workspace into place."""
        return "given/workspace" if self.writable else "workspace"

    def files(self) -> Iterator[tuple[str, File]]:
        """Yield the files with their paths from the sandbox's root."""
        yield from under(self.workspace_path, self.workspace).items()
        yield from under("given", self.given).items()
        for path, file in under(BLOBS, self.blobs).items():
            yield path, file.as_git_object()

    @cached_property
    def workspace_size(self) -> int:
        """Return the room that it takes as given, which counts against no limit."""
        return size_of(self.workspace)

    @property
    def writable_size(self) -> int:
        return self.workspace_size + self.limits.disk_mb * MB

    @property
    def total_memory(self) -> int:
        """Return the limit for all jobs together, with their files in /tmp.

        It is at most half of this machine's memory, plus room for the given files and for a copy
        of the workspace.
        """
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        each = (self.limits.memory_mb + 2 * self.limits.disk_mb) * MB
        files = 2 * self.workspace_size + size_of(self.given) + size_of(self.blobs)
        return min(each * self.jobs, max(each, machine // 2)) + files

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
    isolates: ClassVar[bool] = True  # One that does not has to be asked for afresh by each command.

    @classmethod
    def create(cls, requirements: tuple[str, ...], image: Any) -> "Sandbox":
        """`image` is an image's name or a Dockerfile, for a back end that takes one."""
        make: Callable[[tuple[str, ...]], Sandbox] = cls
        return make(requirements)

    def prepare(self, say: Callable[[str], None]) -> None:
        """Get ready to start sandboxes, or raise Unavailable."""

    async def start(self, spec: Spec) -> Channel: ...

    def sweep(self, owner: str) -> None:
        """Remove what a killed runner left behind."""

    def release(self) -> None:
        """Give up the files that were kept for later sandboxes."""
        return

    def machines(self) -> int:
        """Return how many of them run sandboxes."""
        return 1

    def installed(self) -> tuple[str, ...]:
        """Return the requirements that its Python has."""

    def fingerprint(self) -> str:
        """Return a text that changes when the programs inside do."""

    def enforcement(self) -> dict[str, str]:
        """Return how each limit is held on this machine, in words."""
