"""A set of files held in memory: how agents travel between archive, sandbox and disk."""

import hashlib
import io
import json
import os
import posixpath
import re
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from regraft.errors import InputError
from regraft.guest.file_list import EXECUTABLE, FILE, LINK

ODD_PART = re.compile(r"/\.{0,2}/|\0")


@dataclass(frozen=True)
class File:
    data: bytes  # for a link, its target
    mode: int = FILE

    @cached_property
    def id(self) -> str:
        """Return git's name for its content."""
        digest = hashlib.sha1(b"blob %d\0" % len(self.data), usedforsecurity=False)
        digest.update(self.data)
        return digest.hexdigest()

    def as_git_object(self) -> "File":
        """Return it as git stores it, with no time spent on making it smaller."""
        return File(zlib.compress(b"blob %d\0%b" % (len(self.data), self.data), level=0))


Tree = dict[str, File]


def json_file(value: object) -> File:
    return File(json.dumps(value, indent=2).encode() + b"\n")


def text_at(tree: Tree, path: str) -> str:
    """A file that is missing is empty."""
    return tree.get(path, File(b"")).data.decode(errors="replace")


def under(prefix: str, tree: Tree) -> Tree:
    start = posixpath.join(prefix, "")
    return {start + path: file for path, file in tree.items()}


def parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def unsafe_path(paths: Iterable[str]) -> str | None:
    """Return a path that could be written outside the tree's folder, if there is one."""
    known = set(paths)
    clashing = known.intersection(_folders(known))  # These would be both a file and a folder.
    for path in sorted(known):
        if ODD_PART.search(f"/{path}/") or (clashing and clashing.intersection(parents(path))):
            return path
    return None


def make_folders(paths: Collection[str], folder: Path) -> None:
    """Make those that files at these paths need, open to everyone."""
    _require_safe(paths)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _folders(paths):
        if not (folder / name).is_dir():
            (folder / name).mkdir()
            (folder / name).chmod(0o755)


def write_tree(tree: Tree, folder: Path, encode: Callable[[File], File] | None = None) -> None:
    """Write the files, readable by everyone. None of them may exist yet.

    `encode` changes each as it is written, so that no second tree has to be held in memory.
    """
    make_folders(tree, folder)
    # Links go last, so that nothing is written through one even where names ignore case.
    for name, original in sorted(tree.items(), key=lambda item: item[1].mode == LINK):
        file = encode(original) if encode else original
        if file.mode == LINK:
            (folder / name).symlink_to(os.fsdecode(file.data))
        else:
            with open(f"{folder}/{name}", "xb") as output:
                output.write(file.data)
                os.fchmod(output.fileno(), file.mode & 0o777)


@contextmanager
def temporary_folder(tree: Tree) -> Iterator[Path]:
    """Yield a folder that holds these files, and remove it afterwards."""
    with tempfile.TemporaryDirectory(prefix="regraft-files-") as folder:
        write_tree(tree, Path(folder))
        yield Path(folder)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(p.name != ".git" for p in folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose a new one.")


def write_new_folder(tree: Tree, folder: Path) -> None:
    require_empty(folder)
    write_tree(tree, folder)


def to_tar(tree: Tree) -> bytes:
    write_tar(tree.items(), buffer := io.BytesIO())
    return buffer.getvalue()


def write_tar(files: Iterable[tuple[str, File]], output: IO[bytes]) -> None:
    """Raises InputError, once it is written, if the archive is not safe to unpack."""
    with tarfile.open(fileobj=output, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, file in files:
            member = tarfile.TarInfo(name)
            member.mode = 0o755 if file.mode == EXECUTABLE else 0o644
            if file.mode == LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            tar.addfile(member, io.BytesIO(file.data))
        _require_safe(tar.getnames())


def from_tar(packed: bytes) -> Tree:
    tree = {}
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        for member in tar:
            if member.issym():
                tree[member.name] = File(os.fsencode(member.linkname), LINK)
            elif member.isfile() and (content := tar.extractfile(member)):
                tree[member.name] = File(
                    content.read(), EXECUTABLE if member.mode & 0o100 else FILE
                )
    return tree


def beneath(tree: Tree, others: Tree) -> Tree:
    """Return the tree, and those of the other files that it leaves room for."""
    if not others:
        return tree
    folders = set(_folders(tree))
    fitting = {
        path: file
        for path, file in others.items()
        if path not in folders and not any(parent in tree for parent in parents(path))
    }
    return fitting | tree


def _folders(paths: Iterable[str]) -> list[str]:
    nearest = {path.rpartition("/")[0] for path in paths} - {""}
    return sorted(nearest.union(*map(parents, nearest)))


def _require_safe(paths: Iterable[str]) -> None:
    if (path := unsafe_path(paths)) is not None:
        raise InputError(f"Refusing to write {path!r}, which could land outside its folder.")
