"""Isolation by a Docker container, local or remote, with the guest on the exec stream.

The container has no network, no capabilities, a read-only image and nothing mounted from the
host. It shares the engine's kernel, so this is no defence against a kernel exploit.
"""

import asyncio
import contextlib
import io
import os
import tarfile
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

from regraft.errors import Outage
from regraft.files.tree import write_tar
from regraft.guest.confine import NOBODY
from regraft.sandbox import environment
from regraft.sandbox.base import MB, Channel, Sandbox, Spec, Unavailable
from regraft.sandbox.engine import LABEL, build_image, connect, follow, remove_container, reporting

PULL_TIMEOUT = 3600  # seconds
DEFAULT_BASE = "python:3.12-slim"
DOCKERFILE = """\
FROM {base}
USER 0
RUN command -v git || (apt-get update && apt-get install -y --no-install-recommends git)
COPY packages /opt/packages
RUN python3 -m venv --without-pip --system-site-packages /opt/agent \\
 && cp -r /opt/packages/bin/. /opt/agent/bin/ \\
 && cp -r /opt/packages/. /opt/agent/lib/python3*/site-packages/ \\
 && (/opt/agent/bin/python -m compileall -qq /opt/agent/lib || true)
"""


class Docker(Sandbox):
    name = "docker"

    def __init__(self, base_image: str | None = None, requirements: tuple[str, ...] = ()) -> None:
        self.requirements = requirements
        self.base = base_image or os.environ.get("REGRAFT_DOCKER_IMAGE") or DEFAULT_BASE

    def prepare(self, say: Callable[[str], None]) -> None:
        self.api = connect()
        self.info = self.api.info()
        fix = "Name one that has Python 3.11+, with `image` in regraft.yaml."
        with reporting(Unavailable, f"Docker could not build an image on {self.base}", fix):
            base = self._inspect_base(say)
            self.variables = _variables(base["Config"].get("Env") or [])
            key = environment.fingerprint(DOCKERFILE, base["Id"], self.requirements)
            self.image = f"regraft-agent:{key}"
            if not self.api.images(name=self.image):
                say(f"Building the sandbox image on {self.base} (first use only)")
                self._build(say)

    async def start(self, spec: Spec) -> Channel:
        container = _Container(self.api, asyncio.get_running_loop())
        starting = asyncio.ensure_future(
            asyncio.to_thread(container.start, self.image, self.variables, spec)
        )
        try:
            with reporting(Outage, "Docker could not start a sandbox", "Check the engine."):
                await asyncio.shield(starting)
        except BaseException:
            await asyncio.wait([starting])  # A thread cannot be cancelled, only outwaited.
            await container.close()
            raise
        return Channel(container.reader, container.write, container.close)

    def sweep(self, owner: str) -> None:
        with reporting(Outage, "Docker could not list containers", "Check the engine."):
            for found in self.api.containers(all=True, filters={"label": f"{LABEL}={owner}"}):
                remove_container(self.api, found["Id"])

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

    def _inspect_base(self, say: Callable[[str], None]) -> Any:
        from docker.errors import ImageNotFound

        try:
            return self.api.inspect_image(self.base)
        except ImageNotFound:
            say(f"Pulling {self.base} (first use only)")
            follow(self.api.pull(self.base, stream=True, decode=True), PULL_TIMEOUT)
            return self.api.inspect_image(self.base)

    def _build(self, say: Callable[[str], None]) -> None:
        """Packages are fetched here, for the image's Python, so the build needs no index."""
        context = io.BytesIO()
        with (
            tempfile.TemporaryDirectory() as folder,
            tarfile.open(fileobj=context, mode="w") as tar,
        ):
            target = self._python_of_base() if self.requirements else []
            environment.fill_site(Path(folder, "packages"), self.requirements, say, target)
            Path(folder, "Dockerfile").write_text(DOCKERFILE.format(base=self.base))
            tar.add(folder, ".")
        build_image(self.api, context.getvalue(), self.image)

    def _python_of_base(self) -> list[str]:
        import docker

        ask = "import platform as p; print(p.python_version(), p.machine(), p.libc_ver()[0])"
        with contextlib.closing(docker.from_env()) as client:
            said = client.containers.run(
                self.base, ["-c", ask], entrypoint="python3", network_mode="none", remove=True
            )
        version, machine, *glibc = said.decode().split()
        platform = f"{machine}-manylinux_2_28" if glibc else f"{machine}-unknown-linux-musl"
        return ["--python-version", version, "--python-platform", platform]


class _Container:
    """The SDK blocks, so threads carry the exec stream to and from the event loop."""

    def __init__(self, api: Any, loop: asyncio.AbstractEventLoop) -> None:
        self.api, self.loop = api, loop
        self.id: str | None = None
        self.reader = asyncio.StreamReader()
        self.stderr = b""
        self.streams: list[Any] = []
        self.writer = ThreadPoolExecutor(1)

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
        unpack = self._exec("0", ["sh", "-c", f"head -c {size} | tar -xomf - -C /"])
        while chunk := files.read(MB):
            _raw(unpack).sendall(chunk)
        if complaint := b"".join(data for _, data in frames_iter(unpack, tty=False)):
            raise OSError(complaint.decode(errors="replace"))
        settings = [f"{name}={value}" for name, value in variables.items()]
        guest = ["env", "-i", *settings, "python", *environment.GUEST_ARGUMENTS]
        self.guest = self._exec(f"{NOBODY}:{NOBODY}", guest)
        frames = frames_iter(self.guest, tty=False)
        threading.Thread(target=self._receive, args=[frames], daemon=True).start()

    def write(self, data: bytes) -> None:
        self.writer.submit(_raw(self.guest).sendall, data)

    async def close(self) -> str:
        if self.id:
            await asyncio.to_thread(remove_container, self.api, self.id)
        self.writer.shutdown(wait=False, cancel_futures=True)
        for stream in self.streams:
            with contextlib.suppress(OSError, ValueError):
                # The SDK has no public way to release the HTTP response behind a stream.
                stream._response.close()
                _raw(stream).close()
        return self.stderr.decode(errors="replace")

    def _host_config(self, spec: Spec, files_size: int) -> Any:
        for_files = f"mode=755,exec,size={4 * files_size + 64 * MB}"
        writable = f"mode=755,exec,uid={NOBODY},gid={NOBODY},size={spec.writable_size}"
        return self.api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=spec.total_memory,
            memswap_limit=spec.total_memory,
            pids_limit=spec.total_processes,
            log_config={"type": "none"},
            tmpfs={
                "/given": for_files,
                "/workspace": writable if spec.writable else for_files,
                "/tmp": f"mode=1777,exec,size={spec.tmp_size}",
                **dict.fromkeys(spec.folders, writable),
            },
        )

    def _exec(self, user: str, argv: list[str]) -> Any:
        created = self.api.exec_create(self.id, argv, stdin=True, user=user, workdir="/")
        stream = self.api.exec_start(created, socket=True)
        _raw(stream).settimeout(None)
        self.streams.append(stream)
        return stream

    def _receive(self, frames: Iterator[tuple[int, bytes]]) -> None:
        with contextlib.suppress(Exception):  # However the stream ends, it is an end of file.
            for number, data in frames:
                if number == 1:
                    self.loop.call_soon_threadsafe(self.reader.feed_data, data)
                else:
                    self.stderr = (self.stderr + data)[-4000:]
        with contextlib.suppress(RuntimeError):  # The loop may have closed first.
            self.loop.call_soon_threadsafe(self.reader.feed_eof)


def _variables(of_image: list[str]) -> dict[str, str]:
    """Keep the image's ENV, with the agent's environment first on its PATH."""
    own = {name: value for name, _, value in (line.partition("=") for line in of_image)}
    path = ":".join(filter(None, ["/opt/agent/bin", own.get("PATH")]))
    return own | environment.variables(path)


def _raw(stream: Any) -> Any:
    """The SDK wraps a plain socket in a file object, and hands TLS and SSH ones over bare.

    That file object is read-only, and neither it nor the SDK has a public way to write to the
    stream or to lift its time-out.
    """
    return getattr(stream, "_sock", None) or stream
