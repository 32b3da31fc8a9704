"""Isolation by a Docker container, local or remote, with the guest on the exec stream.

The container has no network, no capabilities, a read-only image and nothing mounted from the
host but large data and the user's mounts. It shares the engine's kernel, so this is no defence
against a kernel exploit.
"""

import asyncio
import os
import tempfile
from collections.abc import Callable
from typing import IO, Any

from regraft.errors import InputError, Outage
from regraft.files.tree import write_tar
from regraft.guest.confine import NOBODY
from regraft.sandbox import environment, gpu
from regraft.sandbox.base import MB, Channel, Sandbox, Spec, Unavailable
from regraft.sandbox.engine import LABEL, connect, remove_container, reporting
from regraft.sandbox.exec_stream import GuestStream, close_stream, open_exec, socket_of
from regraft.sandbox.images import DEFAULT_BASE, Dockerfile, ImageBuilder
from regraft.sandbox.portable_python import HOME

OWN_IMAGE = "REGRAFT_DOCKER_IMAGE"
DOCKERFILE_RULES = (
    "It is built without BuildKit, with the agent's tracked files as its context, from their root. "
    "If it needs more, run `docker build -t NAME` yourself, and give that name as `image`."
)


class Docker(Sandbox):
    name = "docker"

    def __init__(
        self, base_image: str | Dockerfile | None = None, requirements: tuple[str, ...] = ()
    ) -> None:
        self.requirements = requirements
        self.is_users = bool(base_image)  # If so, no other kind of sandbox would do instead.
        self.base = base_image or os.environ.get(OWN_IMAGE) or DEFAULT_BASE

    @classmethod
    def create(cls, requirements: tuple[str, ...], image: str | Dockerfile | None) -> "Docker":
        return cls(image, requirements)

    def prepare(self, say: Callable[[str], None]) -> None:
        self.api = connect()
        self.info = self.api.info()
        builder = ImageBuilder(self.api, self.requirements, say)
        failure = InputError if self.is_users else Unavailable
        fix = f"Name another with `image` in regraft.yaml, or with ${OWN_IMAGE}."
        if isinstance(self.base, Dockerfile):
            fix = DOCKERFILE_RULES
        with reporting(failure, f"Docker could not get {self.base}", fix):
            base = builder.base(self.base)
        self.variables = _variables(base["Config"].get("Env") or [])
        fix = "Mend that image, or use another."
        with reporting(failure, f"Docker could not build on {self.base}", fix):
            self.image = builder.for_agents(base["Id"], str(self.base))

    async def start(self, spec: Spec) -> Channel:
        container = _Container(self.api)
        starting = asyncio.ensure_future(
            asyncio.to_thread(container.start, self.image, self.variables, spec)
        )
        try:
            with reporting(Outage, "Docker could not start a sandbox", _what_to_check(spec)):
                await asyncio.shield(starting)
        except BaseException:
            await asyncio.wait([starting])  # A thread cannot be cancelled, only outwaited.
            await container.close()
            raise
        return Channel(container.guest.reader, container.guest.write, container.close)

    def sweep(self, owner: str) -> None:
        with reporting(Outage, "Docker could not list containers", "Check the engine."):
            for found in self.api.containers(all=True, filters={"label": f"{LABEL}={owner}"}):
                remove_container(self.api, found["Id"])

    def installed(self) -> tuple[str, ...]:
        return self.requirements

    def fingerprint(self) -> str:
        return self.image

    def enforcement(self) -> dict[str, str]:
        memory = "cgroup, " if self.info.get("MemoryLimit") else ""
        processes = "cgroup and " if self.info.get("PidsLimit") else ""
        return {
            "network": "none",
            "memory": f"{memory}rlimit and watchdog",
            "processes": f"{processes}watchdog",
            "disk": "tmpfs size, rlimit and watchdog",
        }


class _Container:
    def __init__(self, api: Any) -> None:
        self.api, self.guest = api, GuestStream(api)
        self.id = ""
        self.streams: list[Any] = []

    def start(self, image: str, variables: dict[str, str], spec: Spec) -> None:
        with tempfile.TemporaryFile() as files:
            write_tar(spec.files(), files)
            self._start(image, variables, spec, files)

    def _start(self, image: str, variables: dict[str, str], spec: Spec, files: IO[bytes]) -> None:
        from docker.utils.socket import frames_iter

        size = files.tell()
        files.seek(0)
        self.id = self.api.create_container(
            image,
            entrypoint=["cat"],
            user=str(NOBODY - 1),  # Not the agent's user, which could kill it.
            stdin_open=True,
            labels={LABEL: spec.owner},
            hostname="sandbox",
            use_config_proxy=False,  # The user's proxy settings can hold a password.
            host_config=self._host_config(spec, size),
        )["Id"]
        # `cat` ends when this socket closes, so even a killed runner leaves no container.
        self.streams.append(self.api.attach_socket(self.id, {"stdin": 1, "stream": 1}))
        self.api.start(self.id)
        script = f"head -c {size} | tar -xomf - -C /"
        self.streams.append(unpack := open_exec(self.api, self.id, "0", ["sh", "-c", script]))
        while chunk := files.read(MB):
            socket_of(unpack).sendall(chunk)
        if complaint := b"".join(data for _, data in frames_iter(unpack, tty=False)):
            raise OSError(complaint.decode(errors="replace"))
        self.guest.start(self.id, variables)

    async def close(self) -> str:
        if self.id:
            await asyncio.to_thread(remove_container, self.api, self.id)
        for stream in self.streams:
            close_stream(stream)
        return await self.guest.close()

    def _host_config(self, spec: Spec, files_size: int) -> Any:
        from docker.types import DeviceRequest, Mount

        for_files = f"mode=755,exec,size={4 * files_size + 64 * MB}"
        writable = f"mode=755,exec,uid={NOBODY},gid={NOBODY},size={spec.writable_size}"
        binds = [(mount.source, f"/{mount.place}") for mount in spec.mounts]
        binds += [
            (b.source or os.devnull, b.target) for b in spec.binds if b.source or not b.is_folder
        ]
        covers = [bind.target for bind in spec.binds if bind.is_folder and not bind.source]
        # A container sees only the GPUs that it is given, whatever CUDA_VISIBLE_DEVICES says there.
        which = {"device_ids": chosen} if (chosen := gpu.chosen()) else {"count": -1}
        return self.api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=spec.total_memory,
            memswap_limit=spec.total_memory,
            pids_limit=spec.total_processes,
            mounts=[Mount(target, source, "bind", read_only=True) for source, target in binds],
            device_requests=[DeviceRequest(**which, capabilities=[["gpu"]])] if spec.gpu else None,
            shm_size=spec.limits.disk_mb * MB,
            log_config={"type": "none"},
            tmpfs={
                "/given": for_files,
                "/workspace": writable if spec.writable else for_files,
                "/tmp": f"mode=1777,exec,size={spec.tmp_size}",
                **dict.fromkeys(spec.folders, writable),
                **dict.fromkeys(covers, "mode=755,size=4096"),
            },
        )


def _what_to_check(spec: Spec) -> str:
    advice = "Check the engine."
    if spec.gpu:
        advice += " For `gpu: true`, it needs the NVIDIA Container Toolkit."
    if spec.mounts or spec.binds:
        advice += " Large data and mounts must be at the same path on its machine."
    return advice


def _variables(of_image: list[str]) -> dict[str, str]:
    """Keep the image's ENV, with the agent's environment first on its PATH."""
    own = {name: value for name, _, value in (line.partition("=") for line in of_image)}
    path = ":".join(filter(None, [f"{HOME}/bin", own.get("PATH")]))
    return own | environment.variables(path)
