"""A set of files held in memory: how agents travel between archive, sandbox and disk."""

import io
import json
import os
import posixpath
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from regraft.errors import InputError
from regraft.guest.listing import EXECUTABLE, FILE, LINK


class File(NamedTuple):
    data: bytes  # for a link, its target
    mode: int = FILE


Tree = dict[str, File]


def json_file(value: object) -> File:
    return File(json.dumps(value, indent=2).encode() + b"\n")


def under(prefix: str, tree: Tree) -> Tree:
    return {posixpath.join(prefix, path): file for path, file in tree.items()}


def parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def unsafe_path(paths: Iterable[str]) -> str | None:
    """Return a path that could be written outside the tree's folder, if there is one."""
    known = set(paths)
    for path in sorted(known):
        if {"", ".", ".."} & set(path.split("/")) or "\0" in path or known & set(parents(path)):
            return path
    return None


def write_tree(tree: Tree, folder: Path) -> None:
    """Write the files, readable by everyone. None of them may exist yet."""
    _require_safe(tree)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _folders(tree):
        if not (folder / name).is_dir():
            (folder / name).mkdir()
            (folder / name).chmod(0o755)
    # Links go last, so that nothing is written through one even where names ignore case.
    for name, file in sorted(tree.items(), key=lambda item: item[1].mode == LINK):
        if file.mode == LINK:
            (folder / name).symlink_to(os.fsdecode(file.data))
        else:
            with (folder / name).open("xb") as output:
                output.write(file.data)
                os.fchmod(output.fileno(), file.mode & 0o777)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(p.name != ".git" for p in folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose a new one.")


def write_new_folder(tree: Tree, folder: Path) -> None:
    require_empty(folder)
    write_tree(tree, folder)


def to_tar(tree: Tree) -> bytes:
    _require_safe(tree)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, file in tree.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755 if file.mode == EXECUTABLE else 0o644
            if file.mode == LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            tar.addfile(member, io.BytesIO(file.data))
    return buffer.getvalue()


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
    folders = set(_folders(tree))
    fitting = {
        path: file
        for path, file in others.items()
        if path not in folders and not any(parent in tree for parent in parents(path))
    }
    return fitting | tree


def _folders(tree: Tree) -> list[str]:
    return sorted({parent for path in tree for parent in parents(path)})


def _require_safe(tree: Tree) -> None:
    if (path := unsafe_path(tree)) is not None:
        raise InputError(f"Refusing to write {path!r}, which could land outside its folder.")
