"""The agents' Python environment: the standard library, PyYAML, h11, the guest, requirements."""

import compileall
import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import h11
import yaml

import regraft.guest
from regraft.files.atomic import cache_dir, staged
from regraft.files.tree import File, Tree, under, write_tree
from regraft.progress.figures import some_of
from regraft.sandbox.requirements import install

INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
GUEST_ARGUMENTS = ["-u", "-m", "regraft_guest"]
IMPORT_PATH = "REGRAFT_IMPORT_PATH"  # It is like PYTHONPATH, but no child process inherits it.
# Python runs each of these lines as it starts, in every process of a sandbox.
AT_START = f"""\
import os, sys; sys.path[:0] = filter(None, os.environ.pop('{IMPORT_PATH}', '').split(':'))
import regraft_guest.startup; regraft_guest.startup.install()
"""


def variables(path: str) -> dict[str, str]:
    """Return all that a sandbox's environment holds before a job adds its own."""
    return {
        "PATH": f"{path}:/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
        "npm_config_update_notifier": "false",  # It would be reported as a blocked connection.
    }


@cache
def packages() -> Tree:
    """Pure Python, so that they run on any image and need no download."""
    tree = {"regraft.pth": File(AT_START.encode())}
    for name, package in (("yaml", yaml), ("h11", h11), ("regraft_guest", regraft.guest)):
        sources = sorted(Path(str(package.__file__)).parent.glob("*.py"))
        tree |= under(name, {source.name: File(source.read_bytes()) for source in sources})
    return tree


def fingerprint(*extra: object) -> str:
    return hashlib.sha256(repr((packages(), extra)).encode()).hexdigest()[:16]


def fill_site(
    site: Path,
    requirements: tuple[str, ...],
    say: Callable[[str], None],
    target: Sequence[str] = (),
) -> None:
    """Make a site-packages folder, with its scripts in bin/."""
    if requirements:
        named = some_of([Path(item).name for item in requirements])
        say(f"Installing the agent's requirements (first use only): {named}")
        install(requirements, site, target)
    write_tree(
        {path: file for path, file in packages().items() if not (site / path).exists()}, site
    )
    (site / "bin").mkdir(exist_ok=True)


def virtual_environment(requirements: tuple[str, ...], say: Callable[[str], None]) -> Path:
    """Return a relocatable environment on this machine's interpreter, made once and cached."""
    folder = cache_dir("environments") / fingerprint(INTERPRETER, sys.version, requirements)
    if (folder / "pyvenv.cfg").exists():
        return folder
    site = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    config = f"home = {INTERPRETER.parent}\ninclude-system-site-packages = false\n"
    with staged(folder, replace=False) as draft:
        write_tree({"pyvenv.cfg": File(config.encode())}, draft)
        fill_site(draft / site, requirements, say)
        (draft / site / "bin").rename(draft / "bin")
        for name in ("python", "python3"):
            (draft / "bin" / name).symlink_to(INTERPRETER)
        compileall.compile_dir(draft / site, quiet=2, stripdir=str(draft))
        for parent, _, _ in os.walk(draft):
            os.chmod(parent, 0o755)
    return folder
