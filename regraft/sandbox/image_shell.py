"""A shell in a container of a task's own image.

Unlike the agent's sandbox, it has Docker's default capabilities, and a network if asked for.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from regraft.errors import Outage
from regraft.files.tree import Tree, to_tar
from regraft.sandbox.base import MB
from regraft.sandbox.engine import LABEL, build_image, connect, follow, remove_container, reporting
from regraft.sandbox.session import ANSWER_WITHIN
from regraft.sandbox.shell import MOST_OUTPUT, Ran, Shell, ShellBroken, wrapped
from regraft.settings import Limits

WEIGH_EVERY = 3  # seconds


@dataclass(frozen=True)
class Image:
    name: str | None  # a ready one, else it is built from the context
    context: Tree
    build_timeout: float
    workdir: str | None
    cpus: float | None
    network: bool  # at any time


@contextlib.asynccontextmanager
async def open_image_shell(image: Image, limits: Limits, owner: str) -> AsyncIterator[Shell]:
    shell = _ImageShell(connect(), limits)
    starting = asyncio.ensure_future(asyncio.to_thread(shell.start, image, owner))
    watching = None
    try:
        try:
            with reporting(ShellBroken, "Docker could not start it", "Check its image."):
                await asyncio.shield(starting)
        except ShellBroken:
            with reporting(Outage, "Docker does not answer", "Check the engine."):
                await asyncio.to_thread(shell.api.ping)
            raise
        watching = asyncio.create_task(shell.watch_disk())
        yield shell
    finally:
        if watching:
            watching.cancel()
        await asyncio.wait([starting])
        await asyncio.to_thread(shell.close)


class _ImageShell(Shell):
    def __init__(self, api: Any, limits: Limits) -> None:
        self.api, self.limits = api, limits
        self.id: str | None = None
        self.lifeline: Any = None
        self.ended_because = "its container stopped"

    def start(self, image: Image, owner: str) -> None:
        self.connected = image.network
        self.id = self.api.create_container(
            self._ready(image),
            entrypoint=["cat"],
            command=[],
            stdin_open=True,
            working_dir=image.workdir,
            labels={LABEL: owner},
            hostname="task",
            use_config_proxy=False,
            host_config=self.api.create_host_config(
                auto_remove=True,
                network_mode="bridge" if image.network else "none",
                mem_limit=self.limits.memory_mb * MB,
                memswap_limit=self.limits.memory_mb * MB,
                nano_cpus=image.cpus and int(min(image.cpus, self.api.info()["NCPU"]) * 1e9),
                pids_limit=self.limits.processes,
                log_config={"type": "none"},
            ),
        )["Id"]
        # `cat` ends when this socket closes, so even a killed runner leaves no container.
        self.lifeline = self.api.attach_socket(self.id, {"stdin": 1, "stream": 1})
        self.api.start(self.id)

    def close(self) -> None:
        if self.id:
            remove_container(self.api, self.id)
        if self.lifeline:
            self.lifeline._response.close()
        self.api.close()

    async def run(
        self, command: str, timeout: float, env: dict[str, str], user: str | None = None
    ) -> Ran:
        def execute() -> Ran:
            created = self.api.exec_create(
                self.id, wrapped(command, timeout), environment=env, user=user or ""
            )
            output = b""
            for chunk in self.api.exec_start(created, stream=True):
                output = (output + chunk)[-3 * MOST_OUTPUT :]
            if not self.api.inspect_container(self.id)["State"]["Running"]:
                raise OSError("stopped")
            return Ran(self.api.exec_inspect(created)["ExitCode"], output.decode(errors="replace"))

        try:
            async with asyncio.timeout(timeout + ANSWER_WITHIN):
                return await asyncio.to_thread(execute)
        except OSError as error:
            raise ShellBroken(self.ended_because) from error

    async def put(self, files: Tree) -> None:
        try:
            await asyncio.to_thread(self.api.put_archive, self.id, "/", to_tar(files))
        except OSError as error:
            raise ShellBroken(self.ended_because) from error

    async def set_network(self, allowed: bool) -> None:
        if allowed != self.connected:
            change = (
                self.api.connect_container_to_network
                if allowed
                else self.api.disconnect_container_from_network
            )
            with reporting(Outage, "Docker could not switch a task's network", "Check the engine."):
                await asyncio.to_thread(change, self.id, "bridge")
            self.connected = allowed

    async def watch_disk(self) -> None:
        """Most storage drivers cannot limit a container's size, so it is measured."""
        with contextlib.suppress(OSError, IndexError):
            while True:
                await asyncio.sleep(WEIGH_EVERY)
                found = await asyncio.to_thread(
                    self.api.containers, size=True, filters={"id": self.id}
                )
                if found[0].get("SizeRw", 0) > self.limits.disk_mb * MB:
                    self.ended_because = f"it went over the disk limit ({self.limits.disk_mb} MB)"
                    await asyncio.to_thread(self.api.kill, self.id)

    def _ready(self, image: Image) -> str:
        context = to_tar(image.context)
        name = image.name or f"regraft-task:{hashlib.sha256(context).hexdigest()[:16]}"
        if self.api.images(name=name):
            return name
        if image.name:
            follow(self.api.pull(name, stream=True, decode=True), image.build_timeout)
        else:
            build_image(self.api, context, name, image.build_timeout)
        return name
