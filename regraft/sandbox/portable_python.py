"""Copy the Python that runs this script, so that the copy runs in any Linux image.

    python -I portable_python.py FOLDER

FOLDER holds `packages`, and becomes the virtual environment that belongs at /opt/agent. It has
its own loader and system libraries, so it needs none of the image's. This runs in other images
too, so it may import the standard library alone.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

HOME = "/opt/agent"
PYTHON = f"{HOME}/bin/python"
# The command behind that script, for an image that has no shell.
COMMAND = [f"{HOME}/libs/loader", "--library-path", f"{HOME}/libs", f"{HOME}/libexec/python"]
UNUSED = ["test", "*-packages", "config-3*", "idlelib", "ensurepip", "*tkinter*", "_test*"]
UNUSED += ["sitecustomize*", "*.opt-?.pyc"]
# Wheels expect to find these, and the C library loads the last by itself.
EXPECTED = ["stdc++", "gcc_s", "pthread", "dl", "rt", "util", "resolv", "z", "nss_files"]


def make_environment(folder: Path) -> None:
    stdlib = Path(sysconfig.get_path("stdlib"))
    copy = folder / "base" / stdlib.parent.name / stdlib.name
    ignore = shutil.ignore_patterns(*UNUSED)
    shutil.copytree(stdlib, copy, ignore=ignore, ignore_dangling_symlinks=True)
    for name in ("base/bin", f"lib/{stdlib.name}", "libexec", "libs"):
        (folder / name).mkdir(parents=True)
    shutil.copy(sys.executable, folder / "libexec" / "python")
    extensions = [stdlib / path.relative_to(copy) for path in copy.glob("lib-dynload/*.so")]
    for name, library in _libraries([Path(sys.executable).resolve(), *extensions]).items():
        shutil.copy(library, folder / "libs" / name)

    shutil.move(folder / "packages", site := folder / "lib" / stdlib.name / "site-packages")
    (site / "executable.pth").write_text(f"import sys; sys.executable = {PYTHON!r}\n")
    (folder / "pyvenv.cfg").write_text(
        f"home = {HOME}/base/bin\ninclude-system-site-packages = false\n"
    )
    for name in ("bin", "share", "etc"):
        shutil.move(site / name, folder / name)
    for script in (folder / "bin").iterdir():  # Another Python may come first on the PATH.
        if (content := script.read_bytes()).startswith(b"#!/usr/bin/env python\n"):
            script.write_bytes(f"#!{PYTHON}\n".encode() + content.partition(b"\n")[2])
    start = f'exec {" ".join(COMMAND)} ${{PYTHONHOME:+-E}} "$@"'  # That home is another Python's.
    for name in ("python", "python3"):
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{start}\n")
        (folder / "bin" / name).chmod(0o755)


def _libraries(programs: list[Path]) -> dict[str, Path]:
    """Return those that the programs load, and the loader, by the names that they need."""
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    found = {name: Path(path) for name, path in re.findall(r"\t([^/\s]+) => (/.*) \(0x", listed)}
    for home in sorted({library.parent for library in found.values()}):
        found = {p.name: p for name in EXPECTED for p in home.glob(f"lib{name}.so.?")} | found
    return found | {"loader": Path(re.findall(r"/\S*/ld-\S+", listed)[0])}


if __name__ == "__main__":
    make_environment(Path(sys.argv[1]))
