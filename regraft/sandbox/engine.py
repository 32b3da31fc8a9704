"""Talk to a Docker engine: connect, build, remove, and put its errors into words."""

import contextlib
import io
import time
from collections.abc import Iterator
from typing import Any

from regraft.sandbox.base import Unavailable

LABEL = "regraft.owner"  # on every container, so that leftovers can be found


def connect() -> Any:
    """Return the SDK's low-level client, for the engine that DOCKER_HOST names."""
    import docker

    fix = "Start it, check that this user may use it, or point DOCKER_HOST at an engine."
    with reporting(Unavailable, "Docker does not answer", fix):
        docker.from_env(timeout=5).close()
        return docker.from_env(max_pool_size=64).api


def build_image(api: Any, context: bytes, tag: str, timeout: float = 3600) -> None:
    options = {"custom_context": True, "forcerm": True, "rm": True, "decode": True}
    follow(api.build(fileobj=io.BytesIO(context), tag=tag, timeout=timeout, **options), timeout)


def follow(events: Iterator[dict[str, str]], timeout: float) -> None:
    """Wait for a build or a pull, which reports its failure as an event."""
    deadline = time.monotonic() + timeout
    for event in events:
        if "error" in event or time.monotonic() > deadline:
            raise OSError(event.get("error", f"the image took over {timeout:g} s"))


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
        raise kind(f"{what}: {str(error).strip()[:300]}\n{fix}") from error
