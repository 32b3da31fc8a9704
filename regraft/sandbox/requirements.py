"""Install an agent's packages, from wheels alone: building one would run its code on the host."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from regraft.errors import InputError
from regraft.settings.project import PackageSources, Project, plain_requirement

SOURCES = "--sources "  # begins the one item among requirements that says where they come from


class NoWheel(InputError):
    """A package would have to be built."""


def with_sources(project: Project) -> tuple[str, ...]:
    """Return a project's requirements as a sandbox takes them."""
    packages = tuple(map(plain_requirement, project.requirements))
    if not packages or project.sources == PackageSources():
        return packages
    return (*packages, SOURCES + project.sources.model_dump_json())


def apart(requirements: Sequence[str]) -> tuple[list[str], PackageSources]:
    named = [item.removeprefix(SOURCES) for item in requirements if item.startswith(SOURCES)]
    sources = PackageSources.model_validate_json(named[0] if named else "{}")
    return [item for item in requirements if not item.startswith(SOURCES)], sources


def as_a_project(requirements: Sequence[str]) -> str:
    """Return a pyproject.toml, which is the one way to tell uv the index of a single package."""
    packages, sources = apart(requirements)
    names = {canonicalize_name(Requirement(item).name) for item in packages}
    lines = ["[project]", 'name = "regraft-agent"', 'version = "0"']
    lines += [f"dependencies = {json.dumps(packages)}", "[tool.uv]"]
    # Like pip, it tries the next index if one lacks the version. Unlike pip, it keeps their order.
    lines += ['index-strategy = "unsafe-first-match"'] if sources.indexes else []
    lines += [f"constraint-dependencies = {json.dumps(sources.pins)}"]
    for number, index in enumerate(sources.indexes):
        for name in names.intersection(map(canonicalize_name, index.packages)):
            lines.append(f'sources.{json.dumps(name)} = {{ index = "own-{number}" }}')
    for number, index in enumerate(sources.indexes):
        lines += ["[[tool.uv.index]]", f'name = "own-{number}"', f"url = {json.dumps(index.url)}"]
        lines += [
            f"explicit = {json.dumps(index.is_explicit)}",
            f"default = {json.dumps(index.is_default)}",
        ]
    return "\n".join(lines)


def install(
    requirements: Sequence[str],
    site: Path,
    target: Sequence[str] = (),
    python: str = sys.executable,
) -> None:
    """Into `site`, with scripts in its bin/. `target` has uv's flags for an image's Python."""
    from uv import find_uv_bin

    packages, sources = apart(requirements)
    options = ["--quiet", "--target", str(site), "--only-binary", ":all:"]
    if all(item.endswith(".whl") for item in packages):
        options.append("--no-deps")  # A sandbox built these, so they must not name more to fetch.
    # It runs in a new folder, where no repository's own uv.toml or pip.py can be picked up.
    with tempfile.TemporaryDirectory(prefix="regraft-install-") as scratch:
        for_uv = ["--", *packages]
        if sources != PackageSources():
            Path(scratch, "pyproject.toml").write_text(as_a_project(requirements))
            for_uv = ["--requirements", "pyproject.toml"]
        commands = [
            [find_uv_bin(), "pip", "install", "--python", python, *options, *target, *for_uv]
        ]
        # Only pip knows about a mirror that is set in pip.conf. It must not try a project that has
        # its own indexes: it could take a stranger's package for a private one of that name.
        if not target and not sources.indexes:
            Path(scratch, "pins.txt").write_text("\n".join(sources.pins))
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "-c", "pins.txt"]
            commands.append([*pip, *options, "--", *packages])
        _run_until_one_works(commands, scratch)
    for script in site.glob("bin/*"):
        if script.is_file() and (content := script.read_bytes()).startswith(b"#!"):
            script.unlink()  # It may be a hard link into uv's cache.
            script.write_bytes(re.sub(rb"\A#!.*python.*", b"#!/usr/bin/env python", content))
            script.chmod(0o755)


def _run_until_one_works(commands: list[list[str]], folder: str) -> None:
    complaints = []
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if not done.returncode:
            return
        complaints.append(" ".join(done.stderr.split()))
        if "building from source is disabled" in complaints[0]:  # pip must not try, as above.
            raise NoWheel(f"A requirement has no wheel: {complaints[0][-400:]}")
    raise InputError(
        f"The agent's requirements could not be installed: {complaints[0][-400:]}\n"
        "If you have an environment with them, give that with --mount."
    )
