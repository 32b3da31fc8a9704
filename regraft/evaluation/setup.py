"""Run a repository's `setup` command, with the package indexes, and cache what it adds."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from regraft.errors import InputError
from regraft.files.atomic import cache_dir, write_atomically
from regraft.files.tree import File, Tree, beneath, from_tar, json_file, to_tar
from regraft.gateway.indexes import IndexProxy
from regraft.guest.file_list import SPECIAL
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.session import Job
from regraft.settings.spec import RunSpec
from regraft.workspace.project import users_own_files

DISK_MB = 2048  # for what is installed, and again for the tools' caches
INPUTS = ".git/inputs.json"  # in the cache's archive, at a path that no listed file can have


class Setup:
    """Only generation 0 is set up with the network, so no edit can choose what is downloaded."""

    def __init__(
        self,
        spec: RunSpec,
        launcher: SandboxLauncher,
        first_tree: Callable[[], Tree],
        say: Callable[[str], None],
    ) -> None:
        self.spec, self.launcher = spec, launcher
        self.first_tree, self.say = first_tree, say
        self.command = spec.project.setup
        self.inputs: frozenset[str] = frozenset()  # the files that it read, once it has run
        self._files: Tree | None = None
        self._compiled: Tree = {}
        self._running = asyncio.Lock()

    async def files(self) -> Tree:
        """Return what it adds to a workspace, and the links to large data. Raises InputError."""
        async with self._running:
            if self._files is None:
                command = self.command
                links = {mount.path: mount.link() for mount in self.launcher.mounts}
                links |= self.launcher.fittings().links
                self._files = beneath(links, await self._cached(command) if command else {})
        return self._files

    def compiled(self) -> Tree:
        """Return what compilers cached when generation 0 ran, which each attempt gets a copy of."""
        if not self._compiled and self._file_of_compiled.exists():
            self._compiled = from_tar(self._file_of_compiled.read_bytes())
        return self._compiled

    def keep_compiled(self, files: Tree) -> None:
        write_atomically(self._file_of_compiled, to_tar(files))

    @cached_property
    def _file_of_compiled(self) -> Path:
        return cache_dir("compiled") / f"{self._key(users_own_files(self.first_tree()))}.tar"

    def edited_in(self, tree: Tree) -> list[str]:
        """Return the paths at which a tree differs from generation 0's."""
        first = self._first_ids
        return sorted(p for p in first.keys() | tree if p not in tree or first.get(p) != tree[p].id)

    @cached_property
    def _first_ids(self) -> dict[str, str]:
        return {path: file.id for path, file in self.first_tree().items()}

    async def _cached(self, command: str) -> Tree:
        tree = users_own_files(self.first_tree())
        path = cache_dir("setups") / f"{self._key(tree)}.tar"
        if not path.exists():
            self.say(f"Setting the agent up (first use only): {command}")
            added, read = await run_with_indexes(self.launcher, command, tree, self.spec)
            write_atomically(path, to_tar(added | {INPUTS: json_file(read if added else [])}))
        files = from_tar(path.read_bytes())
        self.inputs = frozenset(json.loads(files.pop(INPUTS).data))
        return files

    def _key(self, tree: Tree) -> str:
        """The command may read any file, so all of them are its inputs."""
        project = self.spec.project
        inputs: tuple[object, ...] = (
            project.setup,
            project.env,
            self.launcher.sandbox.fingerprint(),
        )
        inputs += (self.spec.surroundings.model_dump(exclude={"ticket"}), project.requirements)
        digest = hashlib.sha256(repr(inputs).encode())
        for path, file in sorted(tree.items()):
            digest.update(repr((path, file.mode, file.id)).encode())
        return digest.hexdigest()[:24]


async def run_with_indexes(
    launcher: SandboxLauncher, command: str, tree: Tree, spec: RunSpec
) -> tuple[Tree, list[str]]:
    """Return the new files that the command leaves, and those that it read. Raises InputError."""
    proxy = await asyncio.to_thread(IndexProxy, spec.project.allow_hosts.get("setup", []))
    room = max(DISK_MB, spec.limits.disk_mb)
    limits = spec.limits.model_copy(update={"disk_mb": room, "tree_mb": room})
    given = proxy.services.certificates
    launcher = replace(launcher, given=given, limits=limits, mounts=(), gpu=False)
    job = Job(
        "command",
        {"line": command},
        spec.build_timeout,
        env=proxy.variables | spec.project.env,
        handlers={"OPENAI_API_KEY": proxy.handle},
    )
    async with launcher.session(tree, writable=True) as session:
        if not (error := (await session.run(job)).error):
            try:
                read = (await session.run(Job("files_used", {}, spec.build_timeout))).value
                listed = await session.list_files(everything=True)
                new = [entry for entry in listed if entry[0] not in tree and entry[1] != SPECIAL]
                contents = await session.read_files(new)
                added = {e[0]: File(data, e[1]) for e, data in zip(new, contents, strict=True)}
                return added, list(tree) if read is None else list(map(str, read))
            except (ValueError, TypeError) as problem:
                error = f"its files could not be taken: {problem}"
    raise InputError(f"`{command}` fails: {error}{proxy.advice()}")
