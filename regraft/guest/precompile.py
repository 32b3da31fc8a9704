"""Compile a read-only tree once, so that the fork for each task does not do it again."""

import contextlib
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType

from .listing import LINK, list_files

MOST_BYTES = 500_000


def precompile(folder: str) -> None:
    """Compiling runs nothing. A file that does not compile fails when a job imports it."""
    compiled: dict[str, CodeType | None] = {}
    left, get_code = MOST_BYTES, SourceFileLoader.get_code
    for path, mode, size in list_files(folder):
        if path.endswith(".py") and mode != LINK and size <= left:
            left, full = left - size, f"{folder}/{path}"
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                compiled[full] = get_code(SourceFileLoader("agent", full), "agent")

    def get_compiled(self: SourceFileLoader, fullname: str) -> CodeType | None:
        return compiled.get(self.path) or get_code(self, fullname)

    SourceFileLoader.get_code = get_compiled  # type: ignore[method-assign, assignment]
