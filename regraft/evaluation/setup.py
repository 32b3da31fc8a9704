"""Run a repository's `setup` command, with the package indexes, and cache what it adds."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import replace

from regraft.errors import InputError
from regraft.files.atomic import cache_dir, write_atomically
from regraft.files.tree import File, Tree, beneath, from_tar, to_tar
from regraft.gateway.indexes import IndexProxy
from regraft.guest.listing import SPECIAL
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.session import Job
from regraft.settings import Settings
from regraft.workspace.project import users_own_files

DISK_MB = 2048  # for what is installed, and again for the tools' caches


class Setup:
    """Only generation 0's files are ever set up, so no edit can choose what is downloaded."""

    def __init__(
        self,
        settings: Settings,
        launcher: SandboxLauncher,
        first_tree: Callable[[], Tree],
        say: Callable[[str], None],
    ) -> None:
        self.settings, self.launcher = settings, launcher
        self.first_tree, self.say = first_tree, say
        self._files: Tree | None = None
        self._running = asyncio.Lock()

    async def files(self) -> Tree:
        """Return what it adds to a workspace, and the links to large data. Raises InputError."""
        async with self._running:
            if self._files is None:
                command = self.settings.project.setup
                links = {mount.path: mount.link() for mount in self.launcher.mounts}
                self._files = beneath(links, await self._cached(command) if command else {})
        return self._files

    async def _cached(self, command: str) -> Tree:
        tree = users_own_files(self.first_tree())
        path = cache_dir("setups") / f"{self._key(tree)}.tar"
        if not path.exists():
            self.say(f"Setting the agent up (first use only): {command}")
            added = await run_with_indexes(self.launcher, command, tree, self.settings)
            write_atomically(path, to_tar(added))
        return from_tar(path.read_bytes())

    def _key(self, tree: Tree) -> str:
        """The command may read any file, so all of them are its inputs."""
        project = self.settings.project
        inputs = (project.setup, project.env, self.launcher.sandbox.fingerprint())
        digest = hashlib.sha256(repr(inputs).encode())
        for path, file in sorted(tree.items()):
            digest.update(repr((path, file.mode, file.id)).encode())
        return digest.hexdigest()[:24]


async def run_with_indexes(
    launcher: SandboxLauncher, command: str, tree: Tree, settings: Settings
) -> Tree:
    """Return the new files that the command leaves. Raises InputError if it fails."""
    proxy = await asyncio.to_thread(IndexProxy, settings.project.allow_hosts.get("setup", []))
    room = max(DISK_MB, settings.limits.disk_mb)
    limits = settings.limits.model_copy(update={"disk_mb": room, "tree_mb": room})
    given = proxy.services.certificates
    launcher = replace(launcher, given=given, limits=limits, mounts=(), gpu=False)
    job = Job(
        "command",
        {"line": command},
        settings.build_timeout,
        env=proxy.variables | settings.project.env,
        handlers={"OPENAI_API_KEY": proxy.handle},
    )
    async with launcher.session(tree, writable=True) as session:
        if not (error := (await session.run(job)).error):
            try:
                listed = await session.list_files(everything=True)
                new = [entry for entry in listed if entry[0] not in tree and entry[1] != SPECIAL]
                contents = await session.read_files(new)
                return {e[0]: File(data, e[1]) for e, data in zip(new, contents, strict=True)}
            except (ValueError, TypeError) as problem:
                error = f"its files could not be taken: {problem}"
    raise InputError(f"`{command}` fails: {error}{proxy.advice()}")
