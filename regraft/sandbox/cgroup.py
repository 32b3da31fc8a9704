"""Kernel limits on a whole sandbox's memory and processes, where this user may make cgroups."""

import contextlib
import os
import time
from functools import cache
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
# A controller's limit file, in version 2 and in version 1.
LIMIT_FILES = {"memory": ("memory.max", "memory.limit_in_bytes"), "pids": ("pids.max",)}


@cache
def homes() -> dict[str, Path]:
    """Return, for each controller, the cgroup that sandboxes' cgroups can be made in."""
    found: dict[str, Path] = {}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = ROOT / controllers / path.lstrip("/")
            if not controllers:
                # Version 2 gives no controllers to the children of a group that has processes.
                own = own.parent if own != ROOT else own
                with contextlib.suppress(OSError):
                    controllers = ",".join((own / "cgroup.subtree_control").read_text().split())
            if os.access(own, os.W_OK) and os.access(own / "cgroup.procs", os.W_OK):
                found |= {name: own for name in controllers.split(",") if name in LIMIT_FILES}
    return found


def create(name: str, limits: dict[str, int]) -> list[Path]:
    """Return the groups that could be made.

    A process joins by writing its pid to `cgroup.procs`.
    """
    groups = []
    for controller, home in homes().items():
        with contextlib.suppress(OSError):
            (home / name).mkdir(exist_ok=True)
            groups.append(home / name)
            for file in LIMIT_FILES[controller]:
                if (home / name / file).exists():
                    (home / name / file).write_text(str(limits[controller]))
    return sorted(set(groups))


def remove(pattern: str) -> None:
    for group in {group for home in homes().values() for group in home.glob(pattern)}:
        for _ in range(50):  # It stays busy until the kernel has reaped its last process.
            with contextlib.suppress(OSError):
                group.rmdir()
            if not group.exists():
                break
            time.sleep(0.01)
