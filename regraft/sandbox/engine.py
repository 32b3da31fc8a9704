"""Talk to a Docker engine: connect, build, remove, and put its errors into words."""

import contextlib
import io
import re
import time
from collections.abc import Iterator
from typing import Any

from regraft.records import Json
from regraft.sandbox.base import Unavailable

LABEL = "regraft.owner"  # on every container, so that leftovers can be found
LONGEST_BUILD = 3600  # seconds
BUILDERS_OWN_LINE = re.compile(r" ---> |Removing intermediate|\s*$")
COLOUR = re.compile(r"\x1b\[\d*m")


def connect() -> Any:
    """Return the SDK's low-level client, for the engine that DOCKER_HOST names."""
    import docker

    fix = "Start it, check that this user may use it, or point DOCKER_HOST at an engine."
    with reporting(Unavailable, "Docker does not answer", fix):
        docker.from_env(timeout=5).close()
        return docker.from_env(max_pool_size=64).api


def build_image(api: Any, context: bytes, tag: str, timeout: float = LONGEST_BUILD) -> None:
    options = {"custom_context": True, "forcerm": True, "rm": True, "decode": True}
    follow(api.build(fileobj=io.BytesIO(context), tag=tag, timeout=timeout, **options), timeout)


def follow(events: Iterator[Json], timeout: float) -> str | None:
    """Wait for a build or a pull, which reports its failure as an event. Return a build's id."""
    deadline, printed, built = time.monotonic() + timeout, "", None
    for event in events:
        if "error" in event or time.monotonic() > deadline:
            lines = [ln for ln in printed.splitlines() if not BUILDERS_OWN_LINE.match(ln)]
            problem = event.get("error", f"the image took over {timeout:g} s")
            raise OSError("\n".join([*lines[-3:], problem[-200:]]))
        printed = (printed + COLOUR.sub("", event.get("stream", "")))[-400:]
        printed = "" if event.get("stream", "").startswith("Step ") else printed
        built = event.get("aux", {}).get("ID", built)
    return built


def remove_container(api: Any, container: str) -> None:
    with contextlib.suppress(OSError):  # The engine may be removing it already.
        api.remove_container(container, force=True)
    with contextlib.suppress(OSError):
        api.wait(container, timeout=10, condition="removed")


@contextlib.contextmanager
def reporting(kind: type[Exception], what: str, fix: str) -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise kind(f"{what}: {str(error).strip()[:600]}\n{fix}") from error
