"""A command writes over what it wrote before, and never over a file of the user's."""

import os
import re
from pathlib import Path

from regraft.errors import InputError

SEARCHED = 8 << 20  # bytes at the start of a file


def is_free_or_ours(path: Path, mark: re.Pattern[bytes]) -> bool:
    """`mark` matches the start of every file that the command writes under this name."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return bool(mark.match(file.read(SEARCHED)))


def refuse_to_overwrite(path: Path, mark: re.Pattern[bytes], flag: str) -> None:
    if not is_free_or_ours(path, mark):
        raise InputError(
            f"{path} exists, and regraft did not write it. Move it, or choose another {flag}."
        )
