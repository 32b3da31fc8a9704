"""The agents' Python environment: the standard library, PyYAML, h11, the guest, requirements."""

import hashlib
import os
import subprocess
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
from regraft.sandbox.requirements import apart, install

INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
USER = "agent"
DATA_FOLDERS = ("bin", "share", "etc")  # that packages install beside their code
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
        "USER": USER,
        "LOGNAME": USER,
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
    python: str = sys.executable,
) -> None:
    """Make a site-packages folder, which has each of the DATA_FOLDERS too."""
    if requirements:
        named = some_of([Path(item).name for item in apart(requirements)[0]])
        say(f"Installing the agent's requirements (first use only): {named}")
        install(requirements, site, target, python)
    write_tree(
        {path: file for path, file in packages().items() if not (site / path).exists()}, site
    )
    for name in DATA_FOLDERS:
        (site / name).mkdir(exist_ok=True)


def packages_alone(requirements: tuple[str, ...], say: Callable[[str], None], python: Path) -> Path:
    """Return a folder of packages to add to somebody's environment, made once and cached."""
    if not (
        folder := cache_dir("environments") / fingerprint("alone", python, requirements)
    ).exists():
        say(f"Adding to your environment, in sandboxes only: {some_of(apart(requirements)[0])}")
        with staged(folder, replace=False) as draft:
            install(requirements, draft, python=str(python))
            _open_to_all(draft)
    return folder


def _open_to_all(folder: Path) -> None:
    for parent, _, _ in os.walk(folder):
        os.chmod(parent, 0o755)


def virtual_environment(
    requirements: tuple[str, ...], say: Callable[[str], None], interpreter: Path = INTERPRETER
) -> Path:
    """Return a relocatable environment on one of this machine's Pythons, made once and cached."""
    key = fingerprint(interpreter, interpreter.stat().st_mtime, requirements, DATA_FOLDERS)
    if ((folder := cache_dir("environments") / key) / "pyvenv.cfg").exists():
        return folder
    asking = [str(interpreter), "-I", "-c", "import sys; print(sys.version_info.minor)"]
    minor = int(subprocess.run(asking, capture_output=True, check=True).stdout)
    config = f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
    with staged(folder, replace=False) as draft:
        write_tree({"pyvenv.cfg": File(config.encode())}, draft)
        site = draft / f"lib/python3.{minor}/site-packages"
        fill_site(site, requirements, say, python=str(interpreter))
        if minor < 10:  # It could not read the code that this file starts.
            (site / "regraft.pth").unlink()
        for name in DATA_FOLDERS:
            (site / name).rename(draft / name)
        for name in ("python", "python3", f"python3.{minor}"):
            (draft / "bin" / name).symlink_to(interpreter)
        compiling = ["-I", "-m", "compileall", "-qq", "-j0", "-s", str(draft), str(site)]
        subprocess.run([interpreter, *compiling], capture_output=True)
        _open_to_all(draft)
    return folder
