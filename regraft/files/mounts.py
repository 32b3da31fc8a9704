"""Data too large to copy. It stays where it is, and each sandbox has a read-only view of it."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.errors import InputError
from regraft.files.tree import File
from regraft.guest.file_list import LINK

HOME = "given/data"  # within a sandbox
SAMPLED_FILES, SAMPLED_BYTES = 200, 1 << 16


class Mount(NamedTuple):
    path: str  # at which a workspace has a link to it
    source: str  # a file or a folder on this machine
    fingerprint: str

    @classmethod
    def of(cls, path: str, source: Path) -> "Mount":
        return cls(path, str(source), _fingerprint(source))

    @property
    def place(self) -> str:
        return f"{HOME}/{self.path}"

    def link(self) -> File:
        return File(os.fsencode("../" * (1 + self.path.count("/")) + self.place), LINK)

    def require_unchanged(self) -> None:
        """This also keeps a stranger's run from mounting files of ours that they do not know."""
        source = Path(self.source)
        if not any(files_below(source)) or _fingerprint(source) != self.fingerprint:
            raise InputError(
                f"{source} is gone, or has changed since the run began, so new numbers would not "
                "compare with the old. Put it back, or start a new run."
            )


def files_below(source: Path) -> Iterator[Path]:
    """Yield a folder's files in a fixed order, or the one file. No link is followed."""
    if source.is_file():
        yield source
    for parent, folders, names in os.walk(source):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))


def _fingerprint(source: Path) -> str:
    """It covers every name and size, and the start of some files. Reading all could take hours."""
    digest, files = hashlib.sha256(), list(files_below(source))
    for file in files:
        digest.update(repr((str(file.relative_to(source)), file.lstat().st_size)).encode())
    for file in files[:: 1 + len(files) // SAMPLED_FILES]:
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as content:
                digest.update(content.read(SAMPLED_BYTES))
    return digest.hexdigest()[:24]
