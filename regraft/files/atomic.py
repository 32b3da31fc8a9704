"""Where regraft keeps its cache, and how it writes files that readers may be watching."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir(name: str) -> Path:
    """Return a folder below $REGRAFT_CACHE, or else below the user's cache.

    It is safe to delete between runs.
    """
    folder = Path(os.environ.get("REGRAFT_CACHE") or user_cache_path("regraft")).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def staged(destination: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield a path to build a file or a folder at, which becomes `destination` once whole.

    Without `replace`, a folder that another process has put there meanwhile is kept.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=destination.parent))
    except OSError as error:
        error.filename = str(destination)  # The user has never heard of the temporary one.
        raise
    try:
        yield stage / "new"
        if replace and destination.is_dir() and (stage / "new").is_dir():
            destination.rename(stage / "old")
        try:
            (stage / "new").replace(destination)
        except OSError:
            if replace or not destination.is_dir():
                raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    if path.is_file() and not path.is_symlink() and path.read_bytes() == content:
        return
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
