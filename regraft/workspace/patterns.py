"""Match paths against the patterns of regraft.yaml.

A pattern is taken from the root. `*` stays within one name, and `**` spans any number of folders.
A pattern that names a folder names all that is in it.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from wcmatch import glob

from regraft.files.tree import parents

FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Say whether a pattern names `path` or a folder above it."""
    return _matcher(tuple(patterns))(path)


def may_match_inside(folder: str, patterns: Iterable[str]) -> bool:
    """Say whether a pattern could name this folder or something below it."""
    depth, starts = folder.rstrip("/").count("/") + 1, []
    for parts in map(_parts_of, patterns):
        before_any_depth = parts.index("**") if "**" in parts else depth
        starts.append("/".join(parts[: min(depth, before_any_depth)]))
    return matches(folder, starts)


def find(root: Path, pattern: str) -> list[Path]:
    """Return what the pattern names on disk. A folder stands for all that is in it."""
    text = "/".join(_parts_of(pattern))
    names = glob.glob([text, glob.escape(text, unix=True)], root_dir=root, flags=FLAGS)
    found = {name.rstrip("/") for name in names}
    return sorted(root / name for name in found if found.isdisjoint(parents(name)))


def _parts_of(pattern: str) -> list[str]:
    """People write `**.csv` for `**/*.csv`, where a shell would stay in one folder."""
    spelt_out = re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern)
    return [part for part in spelt_out.split("/") if part not in ("", ".")]


@lru_cache(maxsize=256)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Each pattern also stands for itself, since a real name may hold brackets."""
    texts = {"/".join(_parts_of(pattern)) for pattern in patterns}
    if "" in texts:
        return lambda _: True
    wild = [text for text in texts if glob.is_magic(text, flags=FLAGS)]
    compiled = glob.compile([*wild, *(f"{text}/**" for text in wild)], flags=FLAGS, limit=0)

    def is_match(path: str) -> bool:
        is_named = path in texts or not texts.isdisjoint(parents(path))
        return is_named or (bool(wild) and compiled.match(path))

    return is_match
