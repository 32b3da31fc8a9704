"""List and read the files in a folder without following links or opening special files."""

import os
import stat
from collections.abc import Callable
from typing import BinaryIO

FILE, EXECUTABLE, LINK, SPECIAL = 0o100644, 0o100755, 0o120000, 0
MAX_ENTRIES = 200_000

Entry = tuple[str, int, int]  # path, git's mode, size


def list_files(
    root: str, enter: Callable[[str], bool] = lambda _: True, *, everything: bool = False
) -> list[Entry]:
    """Return every file but those in git directories and bytecode caches.

    Installed packages, in node_modules or a virtual environment, count only for `everything`.
    """
    skipped = {"__pycache__"} if everything else {"__pycache__", "node_modules"}
    entries: list[Entry] = []
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(os.path.join(root, prefix)) as scan:
            children = list(scan)
        if prefix and not everything and any(child.name == "pyvenv.cfg" for child in children):
            continue
        for child in children:
            if child.name.lower() == ".git":
                continue
            info = child.stat(follow_symlinks=False)
            if not stat.S_ISDIR(info.st_mode):
                entries.append((prefix + child.name, _git_mode(info.st_mode), info.st_size))
            elif child.name not in skipped and enter(f"{prefix}{child.name}/"):
                pending.append(f"{prefix}{child.name}/")
        if len(entries) > MAX_ENTRIES:
            raise OSError(f"the tree has more than {MAX_ENTRIES:,} files")
    return sorted(entries)


def read_file(root: str, path: str) -> bytes:
    """Return a file's content, or a link's target."""
    full = os.path.join(root, path)
    if os.path.islink(full):
        return os.fsencode(os.readlink(full))
    with open_file(full) as file:
        return file.read()


def read_beneath(root: str, entry: Entry) -> bytes:
    """Do as `read_file`, while a folder on the way may become a link, or the file may grow."""
    (*folders, name), (_, mode, size) = entry[0].split("/"), entry
    here = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            below = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
            os.close(here)
            here = below
        if mode == LINK:
            return os.fsencode(os.readlink(name, dir_fd=here))
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=here), "rb") as file:
            return file.read(size) or b""
    finally:
        os.close(here)


def open_file(path: str) -> BinaryIO:
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0)


def _git_mode(mode: int) -> int:
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else FILE
    return LINK if stat.S_ISLNK(mode) else SPECIAL
