"""Find the Python that a project asks for, and the folders that a Python environment needs."""

import os
import re
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

from regraft.files.outside import is_a_system_path

LONGEST_DOWNLOAD = 300  # seconds


def is_a_python_environment(folder: Path) -> bool:
    return (folder / "bin" / "python").exists() and any(folder.glob("lib*/python3*"))


def folders_behind(environment: Path) -> list[Path]:
    """Return the installations that a virtual environment's interpreter is linked to."""
    links = [environment / "bin" / "python"]
    while links[-1].is_symlink() and len(links) < 20:
        links.append(Path(os.path.normpath(links[-1].parent / os.readlink(links[-1]))))
    homes = [link.parent for link in links]
    if (settings := environment / "pyvenv.cfg").is_file():
        homes += map(Path, re.findall(r"^home *= *(/.*\S)", settings.read_text(), re.M))
    roots = dict.fromkeys(home.parent for home in homes)
    return [
        r
        for r in roots
        if r != environment and not is_a_system_path(r) and any(r.glob("lib*/python3*/os.py"))
    ]


@cache
def find_interpreter(version: str, say: Callable[[str], None]) -> Path | None:
    """Look on this machine, and else have uv download it. Another patch release will do."""
    minor = ".".join(version.split(".")[:2])
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser() / "versions"
    for wanted in dict.fromkeys([version, minor]):
        for found in sorted(
            [*pyenv.glob(f"{wanted}/bin/python"), *pyenv.glob(f"{wanted}.*/bin/python")]
        ):
            return found.resolve()
        if known := _uv("find", "--no-project", "--system", "--no-python-downloads", wanted):
            return Path(known).resolve()
    say(f"Fetching Python {version} with uv (first use only)")
    _uv("install", "--no-bin", version)
    known = _uv("find", "--no-project", "--system", "--no-python-downloads", version)
    return Path(known).resolve() if known else None


def _uv(*arguments: str) -> str:
    """It runs from the root, where no repository's own settings are picked up."""
    from uv import find_uv_bin

    try:
        done = subprocess.run(
            [find_uv_bin(), "python", *arguments],
            cwd="/",
            capture_output=True,
            text=True,
            timeout=LONGEST_DOWNLOAD,
        )
    except subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else done.stdout.strip()
