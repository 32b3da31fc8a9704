"""A writable workspace: copy it from the given files, and tell which of them are still the same."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from . import file_list

CHUNK = 1 << 20
LONG_AGO = 1_000_000_000  # A tree has no times, so each file gets this one.


def copy_into_place(given: str, workspace: str) -> None:
    if os.path.isdir(f"{given}/workspace"):
        _copy_folder(f"{given}/workspace", workspace)
    if os.path.isdir(f"{given}/objects"):  # Git reads the files' first versions from there.
        os.makedirs(f"{workspace}/.git/objects/info", exist_ok=True)
        with open(f"{workspace}/.git/objects/info/alternates", "w") as alternates:
            print(f"{given}/objects", file=alternates)


class Ages(NamedTuple):
    """How files compare with the rest of a workspace, for tools such as `make`."""

    older: Sequence[str] = ()
    newer: tuple[list[str], ...] = ()  # Each group is newer than the one before.


def set_ages(ages: Ages) -> None:
    older, newer = ages
    first = time.time() - 2 * len(newer)
    times = [(paths, first + 2 * number) for number, paths in enumerate(newer)]
    for paths, moment in [*times, (older, LONG_AGO - 2)]:
        for path in paths:
            with contextlib.suppress(OSError):  # This command may not have been given it.
                os.utime(path, (moment, moment), follow_symlinks=False)


def files_read(given: str, workspace: str) -> list[str]:
    """Return the given files that something has opened and read since they were copied."""
    found = []
    for path, mode, _ in file_list.list_files(f"{given}/workspace"):
        with contextlib.suppress(OSError):
            if mode != file_list.LINK and os.lstat(f"{workspace}/{path}").st_atime > LONG_AGO:
                found.append(path)
    return found


def is_as_given(given: str, workspace: str, path: str) -> bool:
    """Contents are compared, since a write through shared memory changes no time stamp."""
    try:
        with (
            file_list.open_file(f"{given}/workspace/{path}") as before,
            file_list.open_file(f"{workspace}/{path}") as now,
        ):
            while (chunk := before.read(CHUNK)) == now.read(CHUNK):
                if not chunk:
                    return True
    except OSError:  # It is new, or a link.
        pass
    return False


def _copy_folder(source: str, target: str) -> None:
    """This takes half the time of shutil.copytree, which also copies times and attributes."""
    for entry in list(os.scandir(source)):
        copy = f"{target}/{entry.name}"
        if entry.is_symlink():
            os.symlink(os.readlink(entry), copy)
        elif entry.is_dir():
            os.mkdir(copy)
            _copy_folder(entry.path, copy)
        else:
            with open(entry, "rb", 0) as original, open(copy, "xb") as output:
                while chunk := original.read(CHUNK):
                    output.write(chunk)
                os.fchmod(output.fileno(), os.fstat(original.fileno()).st_mode)
                output.flush()
                os.utime(output.fileno(), (LONG_AGO, LONG_AGO))
