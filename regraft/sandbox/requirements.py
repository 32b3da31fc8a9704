"""Install an agent's packages, from wheels alone: building one would run its code on the host."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from regraft.errors import InputError


class NoWheel(InputError):
    """A package would have to be built."""


def install(requirements: Sequence[str], site: Path, target: Sequence[str] = ()) -> None:
    """Into `site`, with scripts in its bin/. `target` has uv's flags for another Python."""
    from uv import find_uv_bin

    options = ["--quiet", "--target", str(site), "--only-binary", ":all:"]
    if all(item.endswith(".whl") for item in requirements):
        options.append("--no-deps")  # A sandbox built these, so they must not name more to fetch.
    commands = [[find_uv_bin(), "pip", "install", "--python", sys.executable, *options, *target]]
    if not target:  # Only pip knows about a mirror that is set in pip.conf.
        commands.append([sys.executable, "-m", "pip", "install", *options])
    complaints = []
    for command in commands:
        # Run from the root, where no repository's own uv.toml or pip.py can be picked up.
        done = subprocess.run(
            [*command, "--", *requirements], cwd="/", capture_output=True, text=True
        )
        if not done.returncode:
            break
        complaints.append(" ".join(done.stderr.split()))
        # pip must not try: it could take a stranger's package for a private one of that name.
        if "building from source is disabled" in complaints[0]:
            raise NoWheel(f"A requirement has no wheel: {complaints[0][-400:]}")
    else:
        raise InputError(f"The agent's requirements could not be installed: {complaints[0][-400:]}")
    for script in site.glob("bin/*"):
        if (content := script.read_bytes()).startswith(b"#!"):
            script.unlink()  # It may be a hard link into uv's cache.
            script.write_bytes(re.sub(rb"\A#!.*python.*", b"#!/usr/bin/env python", content))
            script.chmod(0o755)
