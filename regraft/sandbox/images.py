"""Build the images that agents run in: the user's own, with the agents' environment added."""

import contextlib
import json
import platform
import shutil
import sys
import tarfile
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from regraft.files.tree import Tree, temporary_folder
from regraft.sandbox import environment, portable_python
from regraft.sandbox.engine import LONGEST_BUILD, build_image, follow, remove_container
from regraft.sandbox.portable_python import HOME

DEFAULT_BASE = "python:3.12-slim"
COMPILE = json.dumps(
    [*portable_python.COMMAND, "-c", f"import compileall as c; c.compile_dir('{HOME}', quiet=2)"]
)
WITH_TOOLS = """\
FROM {base}
USER 0
RUN (command -v git && command -v bash) || apk add git bash \\
 || (apt-get update && apt-get install -y --no-install-recommends git) || true
RUN for name in bash cat env head tar; do \\
 command -v $name >/dev/null || {{ echo "The image lacks $name."; exit 1; }}; done
"""
ON_ITS_OWN_PYTHON = f"""\
COPY packages /opt/packages
RUN python3 -m venv --without-pip --system-site-packages {HOME} \\
 && cp -r /opt/packages/bin /opt/packages/share /opt/packages/etc {HOME}/ \\
 && cp -r /opt/packages/. {HOME}/lib/python3*/site-packages/ \\
 && ({HOME}/bin/python -m compileall -qq {HOME}/lib || true)
"""
FROM_THIS_MACHINE = f"FROM scratch\nCOPY . {HOME}\nRUN {COMPILE}\n"
FROM_AN_IMAGE = f"""\
FROM {{base}} AS lender
COPY . {HOME}
RUN python3 -I {HOME}/portable_python.py {HOME}
FROM scratch
COPY --from=lender {HOME} {HOME}
RUN {COMPILE}
"""
DESCRIBE_PYTHON = (
    "import platform as p, sys, venv; assert sys.version_info >= (3, 11); "
    "print(p.python_version(), p.machine(), p.libc_ver()[0])"
)
_ONE_AT_A_TIME = threading.Lock()


class Dockerfile(NamedTuple):
    path: str
    context: Tree

    def __str__(self) -> str:
        return self.path


@dataclass
class ImageBuilder:
    """Its methods raise the SDK's errors, and InputError if a requirement cannot be installed."""

    api: Any
    requirements: tuple[str, ...]
    say: Callable[[str], None]

    def base(self, image: str | Dockerfile) -> Any:
        """Pull or build it if need be, and return what the engine says of it."""
        from docker.errors import ImageNotFound

        if isinstance(image, Dockerfile):
            self.say(f"Building {image}, as far as it has changed")
            with temporary_folder(image.context) as folder:
                options = {"forcerm": True, "rm": True, "decode": True, "timeout": LONGEST_BUILD}
                events = self.api.build(str(folder), dockerfile=image.path, **options)
                return self.api.inspect_image(follow(events, LONGEST_BUILD))
        try:
            return self.api.inspect_image(image)
        except ImageNotFound:
            self.say(f"Pulling {image} (first use only)")
            follow(self.api.pull(image, stream=True, decode=True), LONGEST_BUILD)
            return self.api.inspect_image(image)

    def for_agents(self, base_id: str, base_name: str) -> str:
        """Return the name of an image that has the agents' environment on top of the base."""
        key = environment.fingerprint(WITH_TOOLS, ON_ITS_OWN_PYTHON, base_id, self.requirements)
        if self.api.images(name=(name := f"regraft-agent:{key}")):
            return name
        self.say(f"Building the sandbox image on {base_name} (first use only)")
        target, steps = self._python_of(base_id), WITH_TOOLS.format(base=base_id)
        with temporary_folder({}) as folder:
            if target:
                self._add_packages(folder, target)
                steps += ON_ITS_OWN_PYTHON
            else:
                self.say(f"{base_name} has no Python 3.11+, so regraft adds one of its own.")
                steps += f"COPY --from={self._python_alone()} {HOME} {HOME}\n"
            self._build(folder, steps, name)
        return name

    def python_volume(self) -> str:
        """Return a volume with the agents' environment, to mount in a container of any image."""
        with _ONE_AT_A_TIME:
            image = self._python_alone()
            volume = image.replace(":", "-")
            # The engine fills an empty volume from the image of the first container that has it.
            mounted = self.api.create_host_config(binds=[f"{volume}:{HOME}"])
            created = self.api.create_container(image, ["unused"], host_config=mounted)
            remove_container(self.api, created["Id"])
        return volume

    def _python_alone(self) -> str:
        """Return an image with a Python, the agents' packages, and nothing else."""
        script = Path(portable_python.__file__)
        key = environment.fingerprint(script.read_bytes(), sys.version, self.requirements)
        if self.api.images(name=(name := f"regraft-python:{key}")):
            return name
        self.say("Packing a Python for images that are not regraft's (first use only)")
        with temporary_folder({}) as folder:
            if self._runs_this_machines_programs():
                self._add_packages(folder)
                portable_python.make_environment(folder)
                self._build(folder, FROM_THIS_MACHINE, name)
            else:
                lender = self.base(DEFAULT_BASE)["Id"]
                self._add_packages(folder, self._python_of(lender))
                shutil.copy(script, folder)
                self._build(folder, FROM_AN_IMAGE.format(base=lender), name)
        return name

    def _runs_this_machines_programs(self) -> bool:
        architecture: str = self.api.info()["Architecture"]
        return sys.platform == "linux" and architecture == platform.machine()

    def _python_of(self, image: str) -> list[str]:
        """Return uv's flags for the image's Python, or none if it has no Python that will do."""
        import docker

        ask = ["-c", 'python3 -c "$0" 2>/dev/null || true', DESCRIBE_PYTHON]
        with contextlib.closing(docker.from_env()) as client:
            said = client.containers.run(
                image,
                ask,
                entrypoint="sh",
                network_mode="none",
                remove=True,
                log_config={"type": "json-file"},  # With most other drivers, the SDK returns none.
            )
        if not said.strip():
            return []
        version, machine, *glibc = said.decode().split()
        system = f"{machine}-manylinux_2_28" if glibc else f"{machine}-unknown-linux-musl"
        return ["--python-version", version, "--python-platform", system]

    def _add_packages(self, folder: Path, target: Sequence[str] = ()) -> None:
        """They are fetched on this machine, so that the build needs no index."""
        environment.fill_site(folder / "packages", self.requirements, self.say, target)

    def _build(self, folder: Path, dockerfile: str, name: str) -> None:
        def open_to_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.mode |= 0o555 if member.mode & 0o100 else 0o444
            return member

        (folder / "Dockerfile").write_text(dockerfile)
        with tempfile.TemporaryFile() as context:
            with tarfile.open(fileobj=context, mode="w") as tar:
                tar.add(folder, ".", filter=open_to_all)
            context.seek(0)
            build_image(self.api, context.read(), name)
