"""A writable workspace: copy it from the given files, and tell which of them are still the same."""

import os

from . import listing

CHUNK = 1 << 20


def copy_into_place(given: str, workspace: str) -> None:
    if os.path.isdir(f"{given}/workspace"):
        _copy_folder(f"{given}/workspace", workspace)
    if os.path.isdir(f"{given}/objects"):  # Git reads the files' first versions from there.
        os.makedirs(f"{workspace}/.git/objects/info", exist_ok=True)
        with open(f"{workspace}/.git/objects/info/alternates", "w") as alternates:
            print(f"{given}/objects", file=alternates)


def is_as_given(given: str, workspace: str, path: str) -> bool:
    """Contents are compared, since a write through shared memory changes no time stamp."""
    try:
        with (
            listing.open_file(f"{given}/workspace/{path}") as before,
            listing.open_file(f"{workspace}/{path}") as now,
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
