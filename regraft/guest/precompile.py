"""Parse a read-only tree's Python and YAML once, so that each task's fork need not.

Parsing runs nothing. A file that does not parse here fails when a job comes to read it.
"""

import contextlib
import marshal
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .listing import LINK, Entry, list_files, read_file

MOST_PYTHON, MOST_YAML = 500_000, 30_000  # bytes


def precompile(folder: str) -> None:
    entries = list_files(folder)
    _keep_code(folder, _first_files(entries, ".py", MOST_PYTHON))
    _keep_yaml(folder, _first_files(entries, ".yaml", MOST_YAML))


def _keep_code(folder: str, paths: list[str]) -> None:
    compiled: dict[str, CodeType | None] = {}
    get_code = SourceFileLoader.get_code
    for path in paths:
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            loader = SourceFileLoader("agent", f"{folder}/{path}")
            compiled[loader.path] = get_code(loader, "agent")

    def get_compiled(self: SourceFileLoader, fullname: str) -> CodeType | None:
        return compiled.get(self.path) or get_code(self, fullname)

    SourceFileLoader.get_code = get_compiled  # type: ignore[method-assign, assignment]


def _keep_yaml(folder: str, paths: list[str]) -> None:
    import yaml

    parsed: dict[bytes, bytes] = {}  # marshalled, so that each load gets a copy of its own
    safe_load = yaml.safe_load
    for path in paths:
        with contextlib.suppress(Exception):
            source = read_file(folder, path)
            if b"&" not in source:  # With anchors, a small file can take for ever.
                parsed[source] = marshal.dumps(safe_load(source))

    def load_parsed(stream: Any) -> Any:
        known = parsed.get(stream) if isinstance(stream, bytes) else None
        return marshal.loads(known) if known else safe_load(stream)

    yaml.safe_load = load_parsed


def _first_files(entries: list[Entry], suffix: str, room: int) -> list[str]:
    found = []
    for path, mode, size in entries:
        if path.endswith(suffix) and mode != LINK and size <= room:
            room -= size
            found.append(path)
    return found
