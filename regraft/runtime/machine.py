"""Say what a verdict was measured on, with nothing that names the machine or its user."""

import os
import platform
import re
from pathlib import Path

from regraft.progress.figures import counted
from regraft.settings.spec import RunSpec

PROCESSORS = Path("/proc/cpuinfo")


def describe_machine(spec: RunSpec) -> str:
    if spec.ray not in (None, "local"):
        return "a Ray cluster"
    listed = PROCESSORS.read_text(errors="replace") if PROCESSORS.exists() else ""
    model = re.search(r"^model name\s*: (.*)", listed, re.M)
    parts = [model[1] if model else platform.machine(), counted(os.cpu_count() or 1, "core")]
    parts.append(f"{platform.system()} {platform.release().partition('-')[0]}")
    if image := spec.docker_image or spec.project.image:
        parts.append(f"in the image {image}")
    elif spec.project.own_packages and not spec.surroundings.outside and spec.sandbox != "docker":
        parts.append(f"Python {platform.python_version()}")
    return ", ".join(parts)
