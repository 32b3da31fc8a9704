"""A shell in a container of a task's own image.

Unlike the agent's sandbox, it has Docker's default capabilities, and a network if asked for.
"""

import asyncio
import contextlib
import hashlib
import re
import shlex
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from regraft.errors import Outage
from regraft.files.tree import Tree, text_at, to_tar, under
from regraft.sandbox import environment
from regraft.sandbox.base import MB, Channel, Spec
from regraft.sandbox.engine import LABEL, build_image, connect, follow, remove_container, reporting
from regraft.sandbox.exec_stream import GuestStream, close_stream
from regraft.sandbox.images import ImageBuilder
from regraft.sandbox.portable_python import HOME
from regraft.sandbox.session import ANSWER_WITHIN, Session
from regraft.sandbox.shell import MOST_OUTPUT, Ran, Shell, ShellBroken, wrapped
from regraft.settings.spec import Limits

WEIGH_EVERY = 3  # seconds
BASE_IMAGE = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*([\w./:-]+)", re.I | re.M)
ENTRYPOINT_SECONDS = 10
START_ENTRYPOINT = f"""\
at=/tmp/.regraft-entrypoint
({{entrypoint}} sh -c "true >$at.ready; sleep infinity"; echo $? >$at.code) &>$at.log &
until [ -e $at.ready ] || [ -s $at.code ] || [ $SECONDS -ge {ENTRYPOINT_SECONDS} ]; do
  sleep 0.05
done
cat $at.log; exit "$(cat $at.code 2>/dev/null || echo 0)"
"""
GUESTS_ROOT = "/dev/shm/regraft"
MAKE_GUESTS_ROOT = (
    f"mkdir {GUESTS_ROOT} && cd {GUESTS_ROOT} && mkdir -m 777 workspace tmp && ln -s /given given"
)


@dataclass(frozen=True)
class Image:
    name: str | None  # a ready one, else it is built from the context
    context: Tree
    build_timeout: float
    workdir: str | None
    cpus: float | None
    network: bool  # at any time


class Guest(NamedTuple):
    """What an agent brings into the container."""

    given: Tree
    requirements: tuple[str, ...]
    say: Callable[[str], None]


@contextlib.asynccontextmanager
async def open_image_shell(
    image: Image, limits: Limits, owner: str, guest: Guest | None = None
) -> AsyncIterator[tuple[Shell, Session | None]]:
    """With a `guest`, the container has the agents' environment, and a session runs in it."""
    shell = _ImageShell(connect(), limits)
    starting = asyncio.ensure_future(asyncio.to_thread(shell.start, image, owner, guest))
    watching = session = None
    try:
        try:
            with reporting(ShellBroken, "Docker could not start it", "Check its image."):
                await asyncio.shield(starting)
                await shell.run_entrypoint()
                await shell.wait_until_healthy()
                if guest:
                    session = await shell.start_session(guest.given, owner)
        except ShellBroken:
            with reporting(Outage, "Docker does not answer", "Check the engine."):
                await asyncio.to_thread(shell.api.ping)
            raise
        watching = asyncio.create_task(shell.watch_disk())
        yield shell, session
    finally:
        if watching:
            watching.cancel()
        await asyncio.wait([starting])
        await asyncio.to_thread(shell.close)
        if shell.session:
            await shell.session.close()


class _ImageShell(Shell):
    def __init__(self, api: Any, limits: Limits) -> None:
        self.api, self.limits = api, limits
        self.id = ""
        self.session: Session | None = None
        self.lifeline: Any = None
        self.ended_because = "its container stopped"

    def start(self, image: Image, owner: str, guest: Guest | None) -> None:
        self.connected, name, volumes = image.network, self._ready(image), []
        self.entrypoint = self.api.inspect_image(name)["Config"].get("Entrypoint")
        if guest:
            volume = ImageBuilder(self.api, guest.requirements, guest.say).python_volume()
            volumes.append(f"{volume}:{HOME}:ro,nocopy")
        self.id = self.api.create_container(
            name,
            entrypoint=["cat"],
            command=[],
            stdin_open=True,
            working_dir=image.workdir,
            labels={LABEL: owner},
            hostname="task",
            use_config_proxy=False,
            host_config=self.api.create_host_config(
                auto_remove=True,
                binds=volumes,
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

    async def run_entrypoint(self) -> None:
        """Harbor has it start a command that sleeps. Wait until it has, unless it never does."""
        if not self.entrypoint:
            return
        script = START_ENTRYPOINT.format(entrypoint=shlex.join(self.entrypoint))
        if (ran := await self.run(script, 2 * ENTRYPOINT_SECONDS, {})).code:
            raise OSError(f"its ENTRYPOINT failed: {ran.output.strip()[-300:] or ran.code}")

    async def wait_until_healthy(self) -> None:
        """The engine runs an image's own HEALTHCHECK, and gives up on it in the end."""
        while True:
            state = (await asyncio.to_thread(self.api.inspect_container, self.id))["State"]
            if (health := state.get("Health", {}).get("Status")) == "unhealthy":
                raise OSError(f"its HEALTHCHECK fails: {state['Health']['Log'][-1]['Output']}")
            if health != "starting":
                return
            await asyncio.sleep(0.2)

    async def start_session(self, given: Tree, owner: str) -> Session:
        """The guest gets a root of its own, so that it tidies up none of the task's files."""
        await self.put(under("given", given))
        await self.run(MAKE_GUESTS_ROOT, 60, {}, "0")
        stream = GuestStream(self.api)
        channel = Channel(stream.reader, stream.write, stream.close, GUESTS_ROOT)
        self.session = Session(channel, Spec(owner, {}, limits=self.limits))
        await asyncio.to_thread(stream.start, self.id, environment.variables(f"{HOME}/bin"))
        try:
            await self.session.start()
        except Outage as error:  # It is this image's fault, so other tasks go on.
            raise OSError(str(error).partition("\nRun `")[0]) from None
        return self.session

    def close(self) -> None:
        if self.id:
            remove_container(self.api, self.id)
        if self.lifeline:
            close_stream(self.lifeline)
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
        script = text_at(image.context, "Dockerfile")
        bases = [self.api.images(name=base, quiet=True) for base in BASE_IMAGE.findall(script)]
        key = hashlib.sha256(context + repr(bases).encode()).hexdigest()[:16]
        name = image.name or f"regraft-task:{key}"
        if self.api.images(name=name):
            return name
        if image.name:
            follow(self.api.pull(name, stream=True, decode=True), image.build_timeout)
        else:
            build_image(self.api, context, name, image.build_timeout)
        return name
